package dev.mezzo.tensor.internal.ops.layout;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Layout;
import dev.mezzo.core.internal.Shapes;
import dev.mezzo.kernels.internal.cast.Copy;
import dev.mezzo.kernels.internal.cast.Fill;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.tensor.Operation.Call;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Scope;
import java.math.BigInteger;
import java.util.function.Consumer;

/** New tensors whose elements follow from their index, computed in f64 or i64 and rounded once. */
public final class Factories {
    private static final Definition ARANGE = Definition.typedByFirst(0, "arange");
    private static final Definition LINSPACE = Definition.typedByFirst(0, "linspace");

    private Factories() {}

    /** Returns a tensor that a kernel has written. */
    public static Handle filled(DType dtype, Shape shape, Consumer<Operand> kernel) {
        Handle out = Handle.empty(dtype, shape);
        kernel.accept(out.operand());
        return out;
    }

    public static Handle scalar(double value, DType dtype) {
        return filled(dtype, Shapes.SCALAR, out -> Fill.real(out, value));
    }

    public static Handle scalar(long value, DType dtype) {
        return filled(dtype, Shapes.SCALAR, out -> Fill.whole(out, value));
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
        return Scope.call(() -> {
            Handle out = Handle.zeros(dtype, Shape.of(size, size));
            Layout diagonal = out.layout().merged().slice(0, 0, size, size + 1);
            Copy.cast(scalar(1, dtype).operand(diagonal.shape()), out.operand().with(diagonal));
            return out;
        });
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
        return filled(dtype, Shape.of((long) count), out -> Fill.wholeRamp(out, start, step));
    }

    private static Tensor realRange(Call call, DType dtype) {
        double start = call.argument(0).item();
        double end = call.argument(1).item();
        double step = call.argument(2).item();
        double steps = (end - start) / step;
        requireProgress(start, end, step, steps >= 0 && Double.isFinite(steps) && Double.isFinite(step));
        return filled(dtype, Shape.of((long) Math.ceil(steps)), out -> Fill.realRamp(out, start, step, 0, 1));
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
                    long half = count / 2;
                    return filled(dtype, Shape.of(count), out -> {
                        Fill.realRamp(out.with(out.layout().slice(0, 0, count - half, 1)), start, step, 0, 1);
                        Fill.realRamp(out.with(out.layout().slice(0, count - half, half, 1)), end, -step, half - 1, -1);
                    });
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
