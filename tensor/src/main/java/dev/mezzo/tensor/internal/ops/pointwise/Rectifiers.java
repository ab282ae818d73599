package dev.mezzo.tensor.internal.ops.pointwise;

import static dev.mezzo.tensor.internal.ops.pointwise.Formulas.map;

import dev.mezzo.kernels.internal.pointwise.Formula;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.handle.Types;
import java.util.function.BinaryOperator;

/** Activations that pass values above a threshold unchanged, and bend the others. */
public final class Rectifiers {
    private static final Definition LEAKY_RELU =
            Definition.promoting("leakyRelu").approximable();
    private static final Definition ELU = Definition.promoting("elu").approximable();
    private static final Definition SOFTPLUS = Definition.promoting("softplus").approximable();

    private Rectifiers() {}

    public static Tensor leakyRelu(Tensor input, double slope) {
        return bend(
                LEAKY_RELU,
                input,
                slope,
                (x, factor) -> map(LEAKY_RELU, Formula.LEAKY, x, x, factor),
                (dy, x, factor) -> Autograd.isOn()
                        ? Tensor.where(x.gt(0), dy, dy.mul(factor))
                        : map(LEAKY_RELU, Formula.LEAKY, x, dy, factor));
    }

    public static Tensor elu(Tensor input, double alpha) {
        return bend(
                ELU,
                input,
                alpha,
                (x, factor) -> map(ELU, Formula.ELU, x, factor),
                (dy, x, factor) -> Autograd.isOn()
                        ? Tensor.where(
                                x.gt(0),
                                dy,
                                x.maskedFill(x.gt(0), 0).exp().mul(factor).mul(dy))
                        : map(ELU, Formula.ELU_GRADIENT, dy, x, factor));
    }

    public static Tensor softplus(Tensor input) {
        return bend(
                SOFTPLUS,
                input,
                1,
                (x, _) -> map(SOFTPLUS, Formula.SOFTPLUS, x),
                (dy, x, _) -> Autograd.isOn() ? dy.mul(x.sigmoid()) : map(SOFTPLUS, Formula.SOFTPLUS_GRADIENT, dy, x));
    }

    private interface Gradient {
        Tensor of(Tensor dy, Tensor x, Tensor factor);
    }

    /** The factor is an argument too, so that autocast sees it. */
    private static Tensor bend(
            Definition operation, Tensor input, double factor, BinaryOperator<Tensor> forward, Gradient gradient) {
        Types.requireFloating(operation.name(), input);
        return Formulas.withNumber(
                input,
                factor,
                (_, number) -> operation.apply(
                        call -> {
                            Tensor x = call.argument(0);
                            call.gradient(0, dy -> gradient.of(dy, x, Formulas.number(factor, x)), x);
                            return forward.apply(x, call.argument(1));
                        },
                        input,
                        number));
    }
}
