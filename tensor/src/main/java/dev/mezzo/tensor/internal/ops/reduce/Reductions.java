package dev.mezzo.tensor.internal.ops.reduce;

import static dev.mezzo.tensor.internal.ops.layout.Casting.widened;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Promotion;
import dev.mezzo.kernels.internal.pointwise.Formula;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.dispatch.Invocation;
import dev.mezzo.tensor.internal.fusion.Folds;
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
                    Tensor sum = fold(Formula.ADD, call.argument(0), dtype.isFloating() ? dtype : DType.I64);
                    // No sum of f16 values overflows the f32 that it is kept in.
                    return dtype.isFloating() && dtype != DType.F16 ? withoutOverflow(sum, call.argument(0), 1) : sum;
                },
                input);
    }

    public Tensor mean() {
        return MEAN.apply(
                call -> {
                    DType dtype = Types.requireFloating("mean", call.argument(0));
                    call.gradient(0, dy -> aligned(dy).div(length).expand(whole.toArray()));
                    Tensor mean = fold(Formula.ADD, call.argument(0), Promotion.accumulator(dtype))
                            .div(length);
                    return withoutOverflow(mean, call.argument(0), length).to(dtype);
                },
                input);
    }

    /** A partial sum may overflow where the whole does not. Such results are worked out again from shrunken terms. */
    private Tensor withoutOverflow(Tensor plain, Tensor x, long divisor) {
        if (length < 2 || Folds.allFinite(plain)) {
            return plain;
        }
        double headroom = 2.0 * Long.highestOneBit(length);
        Tensor terms = widened(x).div(headroom);
        Tensor again = fold(Formula.ADD, terms, terms.dtype()).div(divisor).mul(headroom);
        return Tensor.where(plain.isFinite(), plain, again).to(plain.dtype());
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
                call -> length == 0
                        ? Tensor.ones(DType.BOOL, result.toArray())
                        : fold(Formula.AND, call.argument(0).to(DType.BOOL), DType.BOOL),
                input);
    }

    public Tensor any() {
        return ANY.apply(call -> fold(Formula.OR, call.argument(0).to(DType.BOOL), DType.BOOL), input);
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
                            dy -> shares(
                                            x,
                                            shift,
                                            Autograd.isOn()
                                                    ? x.sub(aligned(shift))
                                                            .exp()
                                                            .sum(dims, true)
                                                    : sum)
                                    .mul(aligned(widened(dy))),
                            Invocation.holding(call, 0, x),
                            shift,
                            sum);
                    return sum.log().add(shift).to(dtype);
                },
                input);
    }

    /** Returns the softmax. A row of minus infinities has no share to give, and plus infinities divide theirs. */
    private Tensor shares(Tensor x, Tensor shift, Tensor sum) {
        Tensor shares = x.sub(aligned(shift)).exp().div(aligned(sum.maskedFill(sum.eq(0), 1)));
        if (Folds.allFinite(sum)) {
            return shares;
        }
        Tensor infinite = x.eq(Double.POSITIVE_INFINITY);
        Tensor count = infinite.sum(dims, true);
        return Tensor.where(count.gt(0), infinite.to(x.dtype()).div(count), shares);
    }
}
