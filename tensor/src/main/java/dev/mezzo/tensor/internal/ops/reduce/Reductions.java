package dev.mezzo.tensor.internal.ops.reduce;

import static dev.mezzo.tensor.internal.ops.layout.Casting.widened;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Promotion;
import dev.mezzo.kernels.internal.pointwise.Formula;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.handle.Folds;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Types;
import dev.mezzo.tensor.internal.ops.layout.Dims;
import dev.mezzo.tensor.internal.ops.layout.Views;
import dev.mezzo.tensor.internal.ops.pointwise.Selection;

/** Reductions of one tensor over a set of its dimensions. */
public final class Reductions {
    private static final Definition SUM = Definition.promoting("sum");
    private static final Definition MEAN = Definition.promoting("mean");
    private static final Definition MAX = Definition.promoting("max");
    private static final Definition MIN = Definition.promoting("min");
    private static final Definition ALL = Definition.promoting("all");
    private static final Definition ANY = Definition.promoting("any");
    private static final Definition VARIANCE = Definition.promoting("variance");
    private static final Definition STD = Definition.promoting("std");
    private static final Definition NORM = Definition.promoting("norm");
    private static final Definition LOGSUMEXP = Definition.promoting("logsumexp");

    private final Tensor input;
    private final int[] dims;
    private final boolean[] chosen;
    private final Shape whole;
    private final Shape kept;
    private final Shape result;
    private final long length;

    public Reductions(String operation, Tensor input, int[] dims, boolean keepDims) {
        this.input = input;
        this.dims = dims.clone();
        this.whole = input.shape();
        this.chosen = Dims.chosen(operation, whole, this.dims);
        this.kept = Dims.folded(whole, chosen, true);
        this.result = keepDims ? kept : Dims.folded(whole, chosen, false);
        this.length = Dims.length(whole, chosen);
    }

    private Handle fold(Formula formula, Tensor x, DType dtype) {
        return Folds.fold(formula, Handle.of(x), chosen, dtype, result);
    }

    /** Lines a result up with the input again, for broadcasting. */
    private Tensor aligned(Tensor folded) {
        return Views.reshape(folded, kept);
    }

    public Tensor sum() {
        return SUM.apply(
                call -> {
                    DType dtype = Types.promoted("sum", call.argument(0));
                    call.gradient(0, dy -> aligned(dy).expand(whole.toArray()));
                    return fold(Formula.ADD, call.argument(0), dtype.isFloating() ? dtype : DType.I64);
                },
                input);
    }

    public Tensor mean() {
        return MEAN.apply(
                call -> {
                    DType dtype = Types.requireFloating("mean", call.argument(0));
                    call.gradient(0, dy -> aligned(dy).div(length).expand(whole.toArray()));
                    return fold(Formula.ADD, call.argument(0), Promotion.accumulator(dtype))
                            .div(length)
                            .to(dtype);
                },
                input);
    }

    public Tensor max() {
        return extreme(MAX, Formula.MAX);
    }

    public Tensor min() {
        return extreme(MIN, Formula.MIN);
    }

    private Tensor extreme(Definition operation, Formula formula) {
        Dims.requireChoice(operation.name(), whole, length);
        return operation.apply(
                call -> {
                    Tensor x = call.argument(0);
                    Tensor y = fold(formula, x, Types.promoted(operation.name(), x));
                    call.gradient(
                            0,
                            dy -> {
                                Tensor winners = x.eq(aligned(y));
                                return widened(aligned(dy))
                                        .div(winners.sum(dims, true))
                                        .mul(winners);
                            },
                            x,
                            y);
                    return y;
                },
                input);
    }

    public Tensor all() {
        return ALL.apply(
                call -> fold(Formula.MAX, call.argument(0).logicalNot(), DType.F32)
                        .eq(0),
                input);
    }

    public Tensor any() {
        return ANY.apply(
                call -> fold(Formula.MAX, call.argument(0).to(DType.BOOL), DType.F32)
                        .ne(0),
                input);
    }

    public Tensor variance(long correction) {
        return VARIANCE.apply(
                call -> {
                    Tensor x = call.argument(0);
                    DType dtype = Types.requireFloating("variance", x);
                    call.gradient(
                            0,
                            dy -> deviations(x).mul(widened(aligned(dy)).mul(2).div(freedom(correction))),
                            x);
                    return meanSquare(x, correction).to(dtype);
                },
                input);
    }

    public Tensor std(long correction) {
        return STD.apply(
                call -> {
                    Tensor x = call.argument(0);
                    DType dtype = Types.requireFloating("std", x);
                    Tensor y = meanSquare(x, correction).sqrt();
                    call.gradient(0, dy -> deviations(x).mul(overNonZero(dy, y).div(freedom(correction))), x, y);
                    return y.to(dtype);
                },
                input);
    }

    private double freedom(long correction) {
        return Math.max((double) length - (double) correction, 0);
    }

    /** Subtracting the mean before squaring is what keeps the variance from cancelling. */
    private Tensor deviations(Tensor x) {
        return widened(x).sub(widened(x).mean(dims, true));
    }

    private Tensor meanSquare(Tensor x, long correction) {
        Tensor squares = deviations(x).pow(2);
        return fold(Formula.ADD, squares, squares.dtype()).div(freedom(correction));
    }

    private Tensor overNonZero(Tensor gradient, Tensor y) {
        return aligned(widened(gradient).div(y).maskedFill(y.eq(0), 0));
    }

    public Tensor norm(double order) {
        if (!(order > 0)) {
            throw new IllegalArgumentException(
                    "norm: the order is %s; pass a positive one, or infinity".formatted(order));
        }
        Types.requireFloating("norm", input);
        if (order == Double.POSITIVE_INFINITY) {
            Dims.requireChoice("norm", whole, length);
            return NORM.compose(call -> Views.reshape(call.argument(0).abs().max(dims, true), result), input);
        }
        return NORM.apply(
                call -> {
                    Tensor x = call.argument(0);
                    Tensor powers =
                            order == 2 ? widened(x).pow(2) : widened(x).abs().pow(order);
                    Tensor sum = fold(Formula.ADD, powers, powers.dtype());
                    Tensor y = order == 2 ? sum.sqrt() : sum.pow(1 / order);
                    call.gradient(
                            0,
                            dy -> {
                                Tensor slope = order == 2
                                        ? x
                                        : widened(x)
                                                .abs()
                                                .pow(order - 1)
                                                .mul(x.sign())
                                                .maskedFill(x.eq(0), 0);
                                return overNonZero(dy, y.pow(order - 1)).mul(widened(slope));
                            },
                            x,
                            y);
                    return y.to(x.dtype());
                },
                input);
    }

    public Tensor logsumexp() {
        return LOGSUMEXP.apply(
                call -> {
                    DType dtype = Types.floating("logsumexp", call.argument(0));
                    Tensor x = call.argument(0).dtype() == dtype
                            ? widened(call.argument(0))
                            : call.argument(0).to(dtype);
                    Tensor largest = fold(Formula.MAX, x, x.dtype());
                    Tensor shift = Selection.keep(largest, largest.isFinite());
                    Tensor sum = fold(Formula.ADD, x.sub(aligned(shift)).exp(), x.dtype());
                    // Not exp(x - y): beside a large shift, y has lost the digits of the logarithm.
                    call.gradient(
                            0,
                            dy -> x.sub(aligned(shift))
                                    .exp()
                                    .mul(aligned(widened(dy).div(sum))),
                            x,
                            shift,
                            sum);
                    return sum.log().add(shift).to(dtype);
                },
                input);
    }
}
