package dev.mezzo.tensor.internal.ops.pointwise;

import static dev.mezzo.tensor.internal.ops.layout.Casting.widened;
import static dev.mezzo.tensor.internal.ops.pointwise.Formulas.map;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.internal.pointwise.Formula;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.handle.Types;
import java.util.function.BinaryOperator;

/** Elementwise functions of one tensor. Each gradient is written in terms of the input x or the output y. */
public final class Unary {
    public static final Unary NEG = exact("neg", Formula.NEG, Uses.NOTHING, (dy, _) -> dy.neg());
    public static final Unary ABS = exact("abs", Formula.ABS, Uses.INPUT, (dy, x) -> dy.mul(x.sign()));
    public static final Unary SIGN = steps("sign", Formula.SIGN);
    public static final Unary FLOOR = steps("floor", Formula.FLOOR);
    public static final Unary CEIL = steps("ceil", Formula.CEIL);
    public static final Unary ROUND = steps("round", Formula.ROUND);

    public static final Unary SQRT = real("sqrt", Formula.SQRT, Uses.OUTPUT, (dy, y) -> dy.div(y.mul(2)));
    public static final Unary RSQRT = real(
            "rsqrt",
            Formula.RSQRT,
            Uses.OUTPUT,
            (dy, y) -> dy.mul(y.mul(-0.5).mul(y).mul(y)));
    public static final Unary EXP =
            real("exp", Formula.EXP, Uses.OUTPUT, Tensor::mul).approximable();
    public static final Unary EXPM1 = real("expm1", Formula.EXPM1, Uses.INPUT, (dy, x) -> dy.mul(x.exp()));
    public static final Unary LOG = real("log", Formula.LOG, Uses.INPUT, Tensor::div);
    public static final Unary LOG1P = real("log1p", Formula.LOG1P, Uses.INPUT, (dy, x) -> dy.div(x.add(1)));
    public static final Unary SIN = real("sin", Formula.SIN, Uses.INPUT, (dy, x) -> dy.mul(x.cos()));
    public static final Unary COS =
            real("cos", Formula.COS, Uses.INPUT, (dy, x) -> dy.mul(x.sin().neg()));
    public static final Unary TAN =
            real("tan", Formula.TAN, Uses.INPUT, (dy, x) -> dy.div(x.cos().pow(2)));
    public static final Unary TANH = fused("tanh", Formula.TANH, Uses.INPUT, Formula.TANH_GRADIENT);
    public static final Unary SIGMOID = fused("sigmoid", Formula.SIGMOID, Uses.INPUT, Formula.SIGMOID_GRADIENT);
    public static final Unary ERF = real(
                    "erf",
                    Formula.ERF,
                    Uses.INPUT,
                    (dy, x) -> dy.mul(x.mul(x).neg().exp().mul(2 / Math.sqrt(Math.PI))))
            .approximable();

    public static final Unary RELU = fused("relu", Formula.RELU, Uses.OUTPUT, Formula.RELU_GRADIENT);
    public static final Unary GELU = fused("gelu", Formula.GELU, Uses.INPUT, Formula.GELU_GRADIENT);
    public static final Unary GELU_TANH = fused("geluTanh", Formula.GELU_TANH, Uses.INPUT, Formula.GELU_TANH_GRADIENT);
    public static final Unary SILU = fused("silu", Formula.SILU, Uses.INPUT, Formula.SILU_GRADIENT);

    private enum Uses {
        NOTHING,
        INPUT,
        OUTPUT
    }

    private final Definition operation;
    private final Formula formula;
    private final boolean keepsIntegers;
    private final Uses uses;
    private final BinaryOperator<Tensor> gradient;

    private Unary(
            Definition operation, Formula formula, boolean keepsIntegers, Uses uses, BinaryOperator<Tensor> gradient) {
        this.operation = operation;
        this.formula = formula;
        this.keepsIntegers = keepsIntegers;
        this.uses = uses;
        this.gradient = gradient;
    }

    private static Unary exact(String name, Formula formula, Uses uses, BinaryOperator<Tensor> gradient) {
        return new Unary(Definition.promoting(name), formula, true, uses, gradient);
    }

    private static Unary steps(String name, Formula formula) {
        return exact(name, formula, Uses.NOTHING, (dy, _) -> dy.zerosLike());
    }

    /** The gradient sees its saved value widened, so that half types are rounded only at the end. */
    private static Unary real(String name, Formula formula, Uses uses, BinaryOperator<Tensor> gradient) {
        return new Unary(
                Definition.promoting(name), formula, false, uses, (dy, saved) -> gradient.apply(dy, widened(saved)));
    }

    private static Unary fused(String name, Formula formula, Uses uses, Formula gradient) {
        Definition operation = Definition.promoting(name).approximable();
        return new Unary(
                operation,
                formula,
                formula == Formula.RELU,
                uses,
                (dy, saved) -> Autograd.isOn() ? dy.mul(slope(formula, saved)) : map(operation, gradient, dy, saved));
    }

    /** Returns what a fused gradient multiplies by, in operations that have gradients themselves. */
    private static Tensor slope(Formula function, Tensor x) {
        return switch (function) {
            case RELU -> x.gt(0);
            case SIGMOID -> x.sigmoid().mul(x.neg().sigmoid());
            case TANH -> slope(Formula.SIGMOID, x.mul(2)).mul(4);
            case SILU -> x.sigmoid().add(x.mul(slope(Formula.SIGMOID, x)));
            case GELU ->
                x.div(Math.sqrt(2))
                        .erf()
                        .add(1)
                        .div(2)
                        .add(x.mul(x.pow(2).div(-2).exp()).div(Math.sqrt(2 * Math.PI)));
            case GELU_TANH -> {
                Tensor near = x.clamp(-30.0, 30.0),
                        cubic = near.pow(2).mul(0.044715),
                        linear = near.mul(Math.sqrt(8 / Math.PI));
                Tensor inner = linear.mul(cubic.add(1));
                yield inner.sigmoid()
                        .add(slope(Formula.SIGMOID, inner)
                                .mul(linear)
                                .mul(cubic.mul(3).add(1)));
            }
            default -> throw new AssertionError(function);
        };
    }

    private Unary approximable() {
        return new Unary(operation.approximable(), formula, keepsIntegers, uses, gradient);
    }

    public Tensor apply(Tensor input) {
        if (this == NEG && input.dtype() == DType.BOOL) {
            throw new IllegalArgumentException("neg: booleans have no negative; use logicalNot, or cast them");
        }
        return operation.apply(
                call -> {
                    Tensor x = call.argument(0);
                    DType dtype =
                            keepsIntegers ? Types.promoted(operation.name(), x) : Types.floating(operation.name(), x);
                    Tensor y = map(operation, formula, dtype, dtype, x);
                    switch (uses) {
                        case NOTHING -> call.gradient(0, dy -> gradient.apply(dy, dy));
                        case INPUT -> call.gradient(0, dy -> gradient.apply(dy, x), x);
                        case OUTPUT -> call.gradient(0, dy -> gradient.apply(dy, y), y);
                    }
                    return y;
                },
                input);
    }
}
