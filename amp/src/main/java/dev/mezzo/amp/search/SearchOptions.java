package dev.mezzo.amp.search;

import dev.mezzo.core.DType;
import dev.mezzo.nn.Calibration;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.Tensor;
import java.util.List;
import java.util.function.IntConsumer;
import java.util.function.ToDoubleBiFunction;
import org.jspecify.annotations.Nullable;

/** What a search may lower, how it judges, and how long it may take. */
record SearchOptions(
        List<DType> precisions,
        List<ScaledFormat> formats,
        boolean ofGradients,
        @Nullable ToDoubleBiFunction<Tensor, Tensor> measure,
        int budget,
        IntConsumer progress,
        Calibration calibration) {}
