package dev.mezzo.tensor.internal.ops.reduce;

import static dev.mezzo.tensor.internal.ops.layout.Casting.widened;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Operation.Call;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.dispatch.Invocation;
import dev.mezzo.tensor.internal.fusion.Folds;
import dev.mezzo.tensor.internal.handle.Types;
import dev.mezzo.tensor.internal.ops.layout.Dims;
import dev.mezzo.tensor.internal.ops.layout.Views;

/** Reductions that measure size or spread: variance, standard deviation and norms. All hold over the whole range. */
public final class Magnitudes {
    private static final Definition VARIANCE = Definition.promoting("variance");
    private static final Definition STD = Definition.promoting("std");
    private static final Definition NORM = Definition.promoting("norm");
    private static final Definition NORMALIZE = Definition.promoting("normalize");

    private final Tensor input;
    private final int[] dims;
    private final Shape kept;
    private final Shape result;
    private final long length;

    public Magnitudes(String operation, Tensor input, int[] dims, boolean keepDims) {
        Types.requireFloating(operation, input);
        this.input = input;
        this.dims = dims.clone();
        boolean[] chosen = Dims.chosen(operation, input.shape(), this.dims);
        this.kept = Dims.folded(input.shape(), chosen, true);
        this.result = Dims.folded(input.shape(), chosen, keepDims);
        this.length = Dims.length(input.shape(), chosen);
    }

    private Tensor aligned(Tensor gradient) {
        return widened(Views.reshape(gradient, kept));
    }

    private Tensor finished(Tensor values, Call call) {
        return Views.reshape(values, result).to(call.argument(0).dtype());
    }

    private double freedom(long correction) {
        return Math.max((double) length - (double) correction, 0);
    }

    public Tensor variance(long correction) {
        return VARIANCE.apply(
                call -> {
                    Tensor x = values(call);
                    Spread spread = Spread.aboutMean(x, dims, 0);
                    call.gradient(
                            0,
                            dy -> Autograd.isOn()
                                    ? x.sub(x.mean(dims, true))
                                            .mul(aligned(dy).mul(2).div(freedom(correction)))
                                    : spread.fromUnits(spread.deviations(x)
                                            .mul(aligned(dy).mul(2).div(freedom(correction)))),
                            spread.partsAnd(x));
                    return finished(
                            spread.fromUnits(spread.fromUnits(spread.squares().div(freedom(correction)))), call);
                },
                input);
    }

    public Tensor std(long correction) {
        return STD.apply(
                call -> {
                    Tensor x = values(call);
                    Spread spread = Spread.aboutMean(x, dims, 0);
                    Tensor root = spread.squares().div(freedom(correction)).sqrt();
                    call.gradient(
                            0,
                            dy -> Autograd.isOn()
                                    ? direction(x.sub(x.mean(dims, true)), 2)
                                            .mul(aligned(dy))
                                            .div(Math.sqrt(freedom(correction)))
                                    : spread.deviations(x)
                                            .mul(overNonZero(aligned(dy), root).div(freedom(correction))),
                            spread.partsAnd(x, root));
                    return finished(spread.fromUnits(root), call);
                },
                input);
    }

    private static Tensor overNonZero(Tensor x, Tensor divisor) {
        return x.div(divisor).maskedFill(divisor.eq(0), 0);
    }

    public Tensor norm(double order) {
        requireOrder(NORM, order);
        if (order == Double.POSITIVE_INFINITY) {
            Dims.requireChoice("norm", input.shape(), length);
            return NORM.compose(call -> Views.reshape(call.argument(0).abs().max(dims, true), result), input);
        }
        return NORM.apply(call -> finished(order == 2 ? euclidean(call) : general(call, order), call), input);
    }

    private static void requireOrder(Definition operation, double order) {
        if (!(order > 0)) {
            throw new IllegalArgumentException(
                    "%s: the order is %s; pass a positive one, or infinity".formatted(operation, order));
        }
    }

    private static Tensor values(Call call) {
        return Invocation.holding(call, 0, widened(call.argument(0)));
    }

    /** Returns the gradient of a norm, in operations that have gradients themselves. */
    private Tensor direction(Tensor x, double order) {
        Tensor norm = x.norm(order, dims, true);
        Tensor shares = x.div(norm.maskedFill(norm.eq(0), 1));
        return order == 2
                ? shares
                : shares.abs().maskedFill(x.eq(0), 1).pow(order - 1).mul(x.sign());
    }

    private Tensor euclidean(Call call) {
        Tensor x = values(call);
        Spread spread = Spread.aboutZero(x, dims, 0);
        Tensor root = spread.squares().sqrt();
        call.gradient(
                0,
                dy -> Autograd.isOn()
                        ? direction(x, 2).mul(aligned(dy))
                        : spread.deviations(x).mul(overNonZero(aligned(dy), root)),
                spread.partsAnd(x, root));
        return spread.fromUnits(root);
    }

    /** No power of a value's share of the largest can overflow. Up to order 1, none of the value itself does. */
    private Tensor general(Call call, double order) {
        Tensor x = values(call);
        Tensor unit = order <= 1 || x.numel() == 0 ? Tensor.ones(x.dtype()) : largest(x);
        Tensor shares = x.abs().div(unit);
        Tensor sum = (order == 1 ? shares : shares.pow(order)).sum(dims, true);
        call.gradient(
                0,
                dy -> {
                    if (Autograd.isOn()) {
                        return direction(x, order).mul(aligned(dy));
                    }
                    // In f64, where neither factor overflows.
                    Tensor slope = order == 1
                            ? x.sign()
                            : x.to(DType.F64)
                                    .abs()
                                    .div(unit)
                                    .pow(order - 1)
                                    .mul(sum.to(DType.F64).pow(1 / order - 1))
                                    .mul(x.sign())
                                    .maskedFill(x.eq(0), 0);
                    return slope.mul(aligned(dy));
                },
                x,
                unit,
                sum);
        return sum.to(DType.F64).pow(1 / order).mul(unit);
    }

    /** Returns the largest magnitude, or 1 where that is no use as a divisor. */
    private Tensor largest(Tensor x) {
        Tensor largest = x.abs().max(dims, true);
        return largest.maskedFill(largest.eq(0).logicalOr(largest.isFinite().logicalNot()), 1);
    }

    /** The dimensions must be kept. */
    public Tensor normalize(double order, double epsilon) {
        requireOrder(NORMALIZE, order);
        if (!(epsilon >= 0)) {
            throw new IllegalArgumentException("normalize: epsilon is %s; pass 0 or more".formatted(epsilon));
        }
        return NORMALIZE.compose(
                call -> {
                    Tensor x = widened(call.argument(0));
                    if (x.numel() == 0) {
                        return call.argument(0).copy();
                    }
                    Tensor norm = x.norm(order, dims, true);
                    if (!Folds.allFinite(norm)) {
                        // The norm of finite values may overflow, while their direction does not.
                        x = x.div(largest(x.detach()).maskedFill(norm.isFinite(), 1));
                        norm = x.norm(order, dims, true);
                    }
                    return x.div(norm.maskedFill(norm.lt(epsilon), epsilon))
                            .to(call.argument(0).dtype());
                },
                input);
    }
}
