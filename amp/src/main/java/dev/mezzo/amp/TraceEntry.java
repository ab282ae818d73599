package dev.mezzo.amp;

import dev.mezzo.core.DType;
import java.util.List;
import java.util.Optional;

record TraceEntry(
        String operation,
        String layer,
        boolean backward,
        Optional<Rule> rule,
        List<DType> inputs,
        List<DType> readAs,
        List<DType> results,
        Optional<Trace.Checks> checks)
        implements Trace.Entry {}
