package dev.mezzo.tensor.internal.ops.pointwise;

import static dev.mezzo.tensor.internal.ops.layout.Casting.widened;
import static dev.mezzo.tensor.internal.ops.pointwise.Formulas.map;

import dev.mezzo.core.DType;
import dev.mezzo.core.internal.Promotion;
import dev.mezzo.kernels.internal.pointwise.Formula;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.fusion.Folds;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Types;

/** Arithmetic on two tensors, with broadcasting and promotion. */
public final class Arithmetic {
    private static final Definition ADD = Definition.promoting("add");
    private static final Definition SUB = Definition.promoting("sub");
    private static final Definition MUL = Definition.promoting("mul").approximable();
    private static final Definition DIV = Definition.promoting("div");
    private static final Definition FLOOR_DIV = Definition.promoting("floorDiv");
    private static final Definition REMAINDER = Definition.promoting("remainder");
    private static final Definition POW = Definition.promoting("pow");
    private static final Definition MAXIMUM = Definition.promoting("maximum");
    private static final Definition MINIMUM = Definition.promoting("minimum");

    private Arithmetic() {}

    public static Tensor add(Tensor left, Tensor right) {
        return ADD.apply(
                call -> {
                    call.gradient(0, dy -> dy);
                    call.gradient(1, dy -> dy);
                    return map(ADD, Formula.ADD, call.argument(0), call.argument(1));
                },
                left,
                right);
    }

    static void requireDifference(Definition operation, Tensor left, Tensor right) {
        if (left.dtype() == DType.BOOL && right.dtype() == DType.BOOL) {
            throw new IllegalArgumentException(
                    "%s: booleans have no difference; use logicalXor, or cast them".formatted(operation));
        }
    }

    public static Tensor sub(Tensor left, Tensor right) {
        requireDifference(SUB, left, right);
        return SUB.apply(
                call -> {
                    call.gradient(0, dy -> dy);
                    call.gradient(1, Tensor::neg);
                    return map(SUB, Formula.SUB, call.argument(0), call.argument(1));
                },
                left,
                right);
    }

    public static Tensor mul(Tensor left, Tensor right) {
        return MUL.apply(
                call -> {
                    Tensor a = call.argument(0);
                    Tensor b = call.argument(1);
                    call.gradient(0, dy -> termsFor(a, dy).mul(b), b);
                    call.gradient(1, dy -> termsFor(b, dy).mul(a), a);
                    return map(MUL, Formula.MUL, a, b);
                },
                left,
                right);
    }

    /** Widens a gradient whose products will be summed, or belong to a wider argument, so that none rounds to half. */
    private static Tensor termsFor(Tensor argument, Tensor gradient) {
        boolean alike = argument.dtype() == gradient.dtype() && argument.shape().equals(gradient.shape());
        return alike ? gradient : widened(gradient);
    }

    public static Tensor div(Tensor left, Tensor right) {
        return DIV.apply(
                call -> {
                    Tensor a = call.argument(0);
                    Tensor b = call.argument(1);
                    call.gradient(0, dy -> termsFor(a, dy).div(b), b);
                    call.gradient(
                            1,
                            dy -> widened(dy)
                                    .mul(widened(a).div(widened(b)))
                                    .div(b)
                                    .neg(),
                            a,
                            b);
                    DType dtype = Types.floating("div", a, b);
                    return map(DIV, Formula.DIV, dtype, dtype, a, b);
                },
                left,
                right);
    }

    public static Tensor pow(Tensor base, Tensor exponent) {
        return POW.apply(
                call -> {
                    Tensor a = call.argument(0);
                    Tensor b = call.argument(1);
                    if (Handle.of(b).isNumber() && b.item() == 2) {
                        call.gradient(0, dy -> Formulas.times(widened(dy).mul(a), Formulas.number(2, dy)), a);
                        DType dtype = Types.promoted("pow", a, b);
                        return map(POW, Formula.MUL, dtype, dtype, a, a);
                    }
                    boolean uniform = b.rank() == 0;
                    Formula byBase = uniform ? Formula.POW_NUMBER_GRADIENT : Formula.POW_BASE_GRADIENT;
                    call.gradient(0, dy -> powGradient(byBase, dy, a, b), a, b);
                    call.gradient(1, dy -> powGradient(Formula.POW_EXPONENT_GRADIENT, dy, a, b), a, b);
                    return map(POW, uniform ? Formula.POW_NUMBER : Formula.POW, a, b);
                },
                base,
                exponent);
    }

    private static Tensor powGradient(Formula formula, Tensor dy, Tensor base, Tensor exponent) {
        DType dtype = Promotion.accumulator(dy.dtype());
        if (Autograd.isOn()) {
            Tensor a = base.to(dtype), b = exponent.to(dtype);
            return formula == Formula.POW_EXPONENT_GRADIENT
                    ? dy.mul(a.pow(b)).mul(a.maskedFill(a.eq(0), 1).log())
                    : dy.mul(b).mul(a.maskedFill(a.eq(0).logicalAnd(b.eq(0)), 1).pow(b.sub(1)));
        }
        return map(POW, formula, dtype, dtype, dy, base, exponent);
    }

    public static Tensor floorDiv(Tensor left, Tensor right) {
        return FLOOR_DIV.apply(
                call -> {
                    call.gradient(0, Tensor::zerosLike);
                    call.gradient(1, Tensor::zerosLike);
                    return divide(FLOOR_DIV, Formula.FLOOR_DIV, call.argument(0), call.argument(1));
                },
                left,
                right);
    }

    public static Tensor remainder(Tensor left, Tensor right) {
        return REMAINDER.apply(
                call -> {
                    Tensor a = call.argument(0);
                    Tensor b = call.argument(1);
                    call.gradient(0, dy -> dy);
                    call.gradient(1, dy -> timesQuotient(dy, a, b).neg(), a, b);
                    return divide(REMAINDER, Formula.REMAINDER, a, b);
                },
                left,
                right);
    }

    /** The quotient may overflow where the product does not, and is then worked out in f64. */
    private static Tensor timesQuotient(Tensor factor, Tensor a, Tensor b) {
        Tensor quotient = widened(a).floorDiv(widened(b));
        return quotient.dtype().isFloating() && Folds.allFinite(quotient)
                ? widened(factor).mul(quotient)
                : factor.to(DType.F64).mul(a.to(DType.F64).floorDiv(b.to(DType.F64)));
    }

    private static Tensor divide(Definition operation, Formula formula, Tensor a, Tensor b) {
        DType dtype = Types.promoted(operation.name(), a, b);
        if (dtype == DType.BOOL) {
            throw new IllegalArgumentException("%s: booleans cannot be divided; cast them".formatted(operation));
        } else if (dtype.isInteger() && a.numel() > 0 && b.all().item() == 0) {
            throw new IllegalArgumentException(
                    "%s: an integer divisor is zero; mask it, or divide floats".formatted(operation));
        }
        return map(operation, formula, a, b);
    }

    public static Tensor maximum(Tensor left, Tensor right) {
        return extreme(MAXIMUM, Formula.MAX, left, right);
    }

    public static Tensor minimum(Tensor left, Tensor right) {
        return extreme(MINIMUM, Formula.MIN, left, right);
    }

    private static Tensor extreme(Definition operation, Formula formula, Tensor left, Tensor right) {
        return operation.apply(
                call -> {
                    Tensor a = call.argument(0);
                    Tensor b = call.argument(1);
                    call.gradient(0, dy -> share(dy, formula, a, b), a, b);
                    call.gradient(1, dy -> share(dy, formula, b, a), a, b);
                    return map(operation, formula, a, b);
                },
                left,
                right);
    }

    /** The winner takes the gradient, and a tie splits it. */
    private static Tensor share(Tensor gradient, Formula formula, Tensor own, Tensor other) {
        Tensor loses = formula == Formula.MAX ? own.lt(other) : own.gt(other);
        return Tensor.where(own.eq(other), gradient.mul(0.5), gradient).maskedFill(loses, 0);
    }
}
