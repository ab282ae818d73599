package dev.mezzo.tensor.internal.ops.nn;

import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.handle.Types;
import java.util.function.LongUnaryOperator;
import java.util.function.UnaryOperator;

/** Pools sequences as images of one row. */
public final class SequencePooling {
    private static final Definition MAX = Definition.promoting("maxPool1d");
    private static final Definition AVERAGE = Definition.promoting("avgPool1d");
    private static final Definition ADAPTIVE = Definition.promoting("adaptiveAvgPool1d");
    private static final Pooling.Windows ONE_ROW = new Pooling.Windows(1, 1, 0, 1, false);

    private SequencePooling() {}

    public static Tensor max(Tensor input, Pooling.Windows down, Pooling.Windows across) {
        requireOneAxis(MAX, down, across);
        return asImages(MAX, input, across::count, x -> Pooling.max(x, ONE_ROW, across));
    }

    public static Tensor average(Tensor input, Pooling.Windows down, Pooling.Windows across) {
        requireOneAxis(AVERAGE, down, across);
        if (across.dilation() != 1) {
            throw new IllegalArgumentException(
                    "avgPool1d: the windows have a dilation, which only maxPool1d takes; leave it out");
        }
        return asImages(AVERAGE, input, across::count, x -> Pooling.average(x, ONE_ROW, across));
    }

    public static Tensor adaptiveAverage(Tensor input, long length) {
        return asImages(ADAPTIVE, input, _ -> length, x -> Pooling.adaptiveAverage(x, 1, length));
    }

    private static void requireOneAxis(Definition operation, Pooling.Windows down, Pooling.Windows across) {
        if (!down.equals(across)) {
            throw new IllegalArgumentException(
                    "%s: the options differ between two axes, and a sequence has one; set each with one number"
                            .formatted(operation));
        }
    }

    private static Tensor asImages(
            Definition operation, Tensor input, LongUnaryOperator windows, UnaryOperator<Tensor> pool) {
        Types.requireFloating(operation.name(), input);
        if ((input.rank() != 2 && input.rank() != 3) || input.size(-1) == 0) {
            throw new IllegalArgumentException(
                    "%s: shape %s holds no sequence; pass [batch, channels, length], with a length of 1 or more"
                            .formatted(operation, input.shape()));
        }
        long length = windows.applyAsLong(input.size(-1));
        if (length < 1) {
            throw new IllegalArgumentException(
                    "%s: shape %s would pool to a length of %d; choose sizes that leave at least 1"
                            .formatted(operation, input.shape(), length));
        }
        return operation.compose(
                call -> pool.apply(call.argument(0).unsqueeze(-2)).squeeze(-2), input);
    }
}
