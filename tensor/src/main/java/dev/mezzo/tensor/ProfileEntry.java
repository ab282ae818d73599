package dev.mezzo.tensor;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.Backend;
import java.time.Duration;
import java.util.Optional;

record ProfileEntry(
        String operation,
        String layer,
        boolean backward,
        Optional<DType> dtype,
        Optional<Backend> backend,
        long calls,
        Duration time,
        long multiplyAdds,
        long bytes)
        implements Profiler.Entry {}
