package dev.mezzo.tensor.internal.handle;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Promotion;
import dev.mezzo.core.internal.Shapes;
import dev.mezzo.kernels.internal.pointwise.Formula;
import dev.mezzo.kernels.internal.reduce.Finite;
import dev.mezzo.kernels.internal.reduce.Reduce;
import dev.mezzo.tensor.Tensor;
import java.util.Arrays;

/** Folds any set of dimensions, for forwards and gradients, on handles that the running operation holds. */
public final class Folds {
    private Folds() {}

    /** Undoes a broadcast from {@code shape} by summing, in f32 or wider. */
    public static Handle sumTo(Handle x, Shape shape) {
        if (x.shape().equals(shape)) {
            return x;
        }
        boolean[] chosen = new boolean[x.rank()];
        for (int back = 1; back <= x.rank(); back++) {
            chosen[x.rank() - back] = back > shape.rank() || shape.size(-back) != x.size(-back);
        }
        return fold(Formula.ADD, x, chosen, Promotion.accumulator(x.dtype()), shape);
    }

    /** Tells whether every value of a floating handle is finite. */
    public static boolean allFinite(Tensor x) {
        return Finite.all(Handle.of(x).operand());
    }

    /** Folds each run of adjacent chosen dimensions in turn, innermost first. Nothing folds to zero. */
    public static Handle fold(Formula formula, Handle x, boolean[] chosen, DType dtype, Shape result) {
        if (x.numel() == 0) {
            return Handle.zeros(dtype, result);
        }
        Shape shape = x.shape();
        int end = shape.rank();
        while (end > 0 && !(chosen[end - 1] && shape.size(end - 1) > 1)) {
            end--;
        }
        int start = end;
        while (start > 0 && (chosen[start - 1] || shape.size(start - 1) == 1)) {
            start--;
        }
        long length = Shapes.product(shape, start, end);
        boolean last = x.numel() / length == result.numel();
        Handle out = last
                ? Handle.empty(dtype, result)
                : Handle.empty(Promotion.accumulator(dtype), Shapes.splice(shape, start, end, 1));
        Reduce.fold(formula, x.operand(), length, Shapes.product(shape, end, shape.rank()), out.operand());
        if (last) {
            return out;
        }
        boolean[] rest = Arrays.copyOf(Arrays.copyOf(chosen, start), out.rank());
        return fold(formula, out, rest, dtype, result);
    }
}
