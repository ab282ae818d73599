package dev.mezzo.tensor.internal.ops.layout;

import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Shapes;
import dev.mezzo.kernels.internal.cast.Copy;
import dev.mezzo.kernels.internal.cast.Fill;
import dev.mezzo.tensor.Operation.Call;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.handle.Handle;
import java.math.BigInteger;
import java.util.function.LongToDoubleFunction;
import java.util.function.LongUnaryOperator;

/** New tensors whose elements follow from their index, computed in f64 or i64 and rounded once. */
public final class Factories {
    private static final Definition ARANGE = Definition.typedByFirst(0, "arange");
    private static final Definition LINSPACE = Definition.typedByFirst(0, "linspace");

    private Factories() {}

    public static Handle reals(DType dtype, Shape shape, Rounding rounding, LongToDoubleFunction valueAt) {
        Handle out = Handle.empty(dtype, shape);
        Fill.reals(out.operand(), rounding, valueAt);
        return out;
    }

    public static Handle wholes(DType dtype, Shape shape, LongUnaryOperator valueAt) {
        Handle out = Handle.empty(dtype, shape);
        Fill.wholes(out.operand(), valueAt);
        return out;
    }

    public static Handle scalar(double value, DType dtype) {
        return reals(dtype, Shapes.SCALAR, Rounding.NEAREST_EVEN, _ -> value);
    }

    public static Handle scalar(long value, DType dtype) {
        return wholes(dtype, Shapes.SCALAR, _ -> value);
    }

    public static Handle full(double value, DType dtype, Shape shape) {
        return repeated(scalar(value, dtype), shape);
    }

    public static Handle full(long value, DType dtype, Shape shape) {
        return repeated(scalar(value, dtype), shape);
    }

    private static Handle repeated(Handle scalar, Shape shape) {
        try {
            Handle out = Handle.empty(scalar.dtype(), shape);
            Copy.cast(scalar.operand(shape), out.operand());
            return out;
        } finally {
            scalar.free();
        }
    }

    public static Tensor eye(long size, DType dtype) {
        return wholes(dtype, Shape.of(size, size), index -> index % (size + 1) == 0 ? 1 : 0);
    }

    public static Tensor arange(Tensor start, Tensor end, Tensor step, DType dtype) {
        Tensor[] bounds = bounds(ARANGE, start, end, step);
        return ARANGE.apply(
                call -> {
                    boolean whole = !start.dtype().isFloating()
                            && !end.dtype().isFloating()
                            && !step.dtype().isFloating();
                    return whole ? wholeRange(call, dtype) : realRange(call, dtype);
                },
                bounds);
    }

    private static Tensor wholeRange(Call call, DType dtype) {
        long start = call.argument(0).toLongArray()[0];
        long end = call.argument(1).toLongArray()[0];
        long step = call.argument(2).toLongArray()[0];
        requireProgress(start, end, step, step != 0 && (step > 0 ? start <= end : start >= end));
        // The span of two longs can overflow one.
        BigInteger span =
                BigInteger.valueOf(end).subtract(BigInteger.valueOf(start)).abs();
        BigInteger stride = BigInteger.valueOf(step).abs();
        double count = span.add(stride).subtract(BigInteger.ONE).divide(stride).doubleValue();
        return wholes(dtype, Shape.of((long) count), index -> start + index * step);
    }

    private static Tensor realRange(Call call, DType dtype) {
        double start = call.argument(0).item();
        double end = call.argument(1).item();
        double step = call.argument(2).item();
        double steps = (end - start) / step;
        requireProgress(start, end, step, steps >= 0 && Double.isFinite(steps) && Double.isFinite(step));
        return reals(
                dtype,
                Shape.of((long) Math.ceil(steps)),
                Rounding.NEAREST_EVEN,
                index -> start + (double) index * step);
    }

    private static void requireProgress(Number start, Number end, Number step, boolean reaches) {
        if (!reaches) {
            throw new IllegalArgumentException(
                    "arange: steps of %s never lead from %s to %s; use finite bounds and a step of the right sign"
                            .formatted(step, start, end));
        }
    }

    public static Tensor linspace(Tensor first, Tensor last, long count, DType dtype) {
        if (count < 0) {
            throw new IllegalArgumentException("linspace: the count is %d; pass 0 or more".formatted(count));
        }
        return LINSPACE.apply(
                call -> {
                    double start = call.argument(0).item();
                    double end = call.argument(1).item();
                    double step = count > 1 ? (end - start) / (double) (count - 1) : 0;
                    // Each half counts from its own end, so that both ends are exact.
                    return reals(
                            dtype,
                            Shape.of(count),
                            Rounding.NEAREST_EVEN,
                            index -> index < (count + 1) / 2
                                    ? start + (double) index * step
                                    : end - (double) (count - 1 - index) * step);
                },
                bounds(LINSPACE, first, last));
    }

    private static Tensor[] bounds(Definition operation, Tensor... bounds) {
        for (Tensor bound : bounds) {
            if (bound.rank() != 0 || bound.requiresGrad()) {
                throw new IllegalArgumentException(
                        "%s: a bound has shape %s or requires a gradient; pass a detached 0-d tensor, or a number"
                                .formatted(operation, bound.shape()));
            }
        }
        return bounds;
    }
}
