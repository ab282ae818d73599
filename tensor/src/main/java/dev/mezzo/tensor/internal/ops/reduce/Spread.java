package dev.mezzo.tensor.internal.ops.reduce;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.fusion.Folds;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Scope;
import dev.mezzo.tensor.internal.ops.layout.Dims;
import dev.mezzo.tensor.internal.ops.pointwise.Formulas;
import dev.mezzo.tensor.internal.ops.pointwise.Selection;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The squared distances of f32 or f64 values from their mean, or from zero, summed over some dimensions. Those stay with
 * size 1. Where the plain sum would overflow, vanish or cancel, everything is measured in a power of two near the
 * values, which changes no bit of the results that needed no help.
 *
 * @param unit what the other parts are measured in; null for 1
 * @param centre what is taken from each value first, if anything
 * @param correction what is taken away next, because rounding the mean lost it
 */
public record Spread(
        @Nullable Tensor unit,
        @Nullable Tensor centre,
        @Nullable Tensor correction,
        Tensor squares) {
    /** A mean of this many standard deviations has rounding errors that would pass for deviations. */
    private static final double DWARFING = 4;

    /** {@code floor} is what the caller adds to each mean square, beside which smaller ones do not matter. */
    public static Spread aboutMean(Tensor x, int[] dims, double floor) {
        Tensor mean = x.mean(dims, true);
        Tensor squares = Scope.call(() -> x.sub(mean).pow(2).sum(dims, true));
        if (x.numel() == 0
                || (inRange(squares, floor) && dwarfs(mean, squares, x).any().item() == 0)) {
            return new Spread(null, mean, null, squares);
        }
        Tensor high = x.max(dims, true);
        Tensor low = x.min(dims, true);
        Tensor unit = Formulas.binade(high.maximum(low.neg()).maximum(Math.sqrt(floor)))
                .maskedFill(high.eq(low), 1);
        // Rounding could carry the mean of equal values away from them.
        Tensor centre = mean.maximum(low).minimum(high).div(unit);
        Tensor rough = x.div(unit).sub(centre);
        Tensor correction = Selection.keep(
                rough.mean(dims, true), dwarfs(centre, rough.pow(2).sum(dims, true), x));
        return new Spread(unit, centre, correction, rough.sub(correction).pow(2).sum(dims, true));
    }

    public static Spread aboutZero(Tensor x, int[] dims, double floor) {
        boolean[] chosen = Dims.chosen("norm", x.shape(), dims);
        Tensor squares = Folds.sumSquares(Handle.of(x), chosen, Dims.folded(x.shape(), chosen, true));
        if (x.numel() == 0 || inRange(squares, floor)) {
            return new Spread(null, null, null, squares);
        }
        Tensor unit = Formulas.binade(x.abs().max(dims, true).maximum(Math.sqrt(floor)));
        return new Spread(unit, null, null, x.div(unit).pow(2).sum(dims, true));
    }

    private static boolean inRange(Tensor squares, double floor) {
        double least = squares.dtype() == DType.F64 ? 0x1p-900 : 0x1p-80;
        return Folds.allFinite(squares) && (floor > least || squares.min().item() > least);
    }

    private static Tensor dwarfs(Tensor mean, Tensor squares, Tensor x) {
        return mean.abs()
                .gt(squares.mul((double) squares.numel() / (double) x.numel())
                        .sqrt()
                        .mul(DWARFING));
    }

    /** Returns the distances themselves, in the unit. Given another tensor, it takes the same steps. */
    public Tensor deviations(Tensor x) {
        Tensor rough = centre == null ? inUnits(x) : inUnits(x).sub(centre);
        return correction == null ? rough : rough.sub(correction);
    }

    public Tensor inUnits(Tensor values) {
        return unit == null ? values : values.div(unit);
    }

    public Tensor fromUnits(Tensor values) {
        return unit == null ? values : values.mul(unit);
    }

    /** Returns the tensors that a gradient rule which uses this has to save, followed by the given ones. */
    public Tensor[] partsAnd(Tensor... others) {
        return Stream.concat(Stream.of(unit, centre, correction, squares).filter(Objects::nonNull), Stream.of(others))
                .toArray(Tensor[]::new);
    }
}
