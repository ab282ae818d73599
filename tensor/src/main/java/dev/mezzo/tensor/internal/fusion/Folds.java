package dev.mezzo.tensor.internal.fusion;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Layout;
import dev.mezzo.core.internal.Promotion;
import dev.mezzo.core.internal.Shapes;
import dev.mezzo.kernels.internal.cast.Copy;
import dev.mezzo.kernels.internal.pointwise.Formula;
import dev.mezzo.kernels.internal.reduce.Finite;
import dev.mezzo.kernels.internal.reduce.Reduce;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.handle.Handle;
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
        return fold(formula, false, x, chosen, dtype, result);
    }

    /** Adds up the squares of f32 or f64 values. */
    public static Handle sumSquares(Handle x, boolean[] chosen, Shape result) {
        return fold(Formula.ADD, true, x, chosen, x.dtype(), result);
    }

    private static Handle fold(
            Formula formula, boolean squared, Handle x, boolean[] chosen, DType dtype, Shape result) {
        if (x.numel() == 0) {
            return Handle.zeros(dtype, result);
        }
        if (!x.layout().isInOrder() && !x.layout().overlapsItself()) {
            return inMemoryOrder(formula, squared, x, chosen, dtype, result);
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
                : Handle.empty(formula.domainFor(dtype).dtype, Shapes.splice(shape, start, end, 1));
        long inner = Shapes.product(shape, end, shape.rank());
        Handle terms =
                squared ? Pointwise.of(new Computation(Formula.MUL, dtype), dtype, Layout.contiguous(shape), x, x) : x;
        if (Deferred.giving(terms.liveElements(), shape) == null
                || !FusedPass.fold(formula, terms.liveElements(), length, inner, out.operand())) {
            Reduce.fold(formula, terms.operand(), length, inner, out.operand());
        }
        if (last) {
            return out;
        }
        boolean[] rest = Arrays.copyOf(Arrays.copyOf(chosen, start), out.rank());
        return fold(formula, out, rest, dtype, result);
    }

    private static Handle inMemoryOrder(
            Formula formula, boolean squared, Handle x, boolean[] chosen, DType dtype, Shape result) {
        int[] order = x.layout().memoryOrder();
        boolean[] moved = new boolean[order.length];
        long[] kept = new long[order.length];
        for (int dim = 0; dim < order.length; dim++) {
            moved[dim] = chosen[order[dim]];
            kept[dim] = chosen[dim] ? 1 : x.size(dim);
        }
        Layout places = Layout.contiguous(Shape.of(kept)).permute(order);
        Handle folded = fold(formula, squared, x.view(x.layout().permute(order)), moved, dtype, places.shape());
        Handle out = Handle.empty(dtype, result);
        Copy.cast(folded.operand(), out.operand().with(places));
        return out;
    }
}
