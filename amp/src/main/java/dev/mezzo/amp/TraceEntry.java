package dev.mezzo.amp;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.spi.OperationInfo;
import java.util.List;
import java.util.Optional;

record TraceEntry(
        OperationInfo info,
        String layer,
        boolean backward,
        Optional<Rule> rule,
        List<DType> inputs,
        List<DType> readAs,
        List<DType> results,
        Optional<Trace.Checks> checks)
        implements Trace.Entry {
    @Override
    public String operation() {
        return info.name();
    }
}
