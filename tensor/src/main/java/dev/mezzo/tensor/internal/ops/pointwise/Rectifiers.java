package dev.mezzo.tensor.internal.ops.pointwise;

import static dev.mezzo.tensor.internal.ops.layout.Casting.widened;

import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.handle.Types;
import java.util.function.BinaryOperator;
import java.util.function.UnaryOperator;

/** Activations that pass values above a threshold unchanged, and bend the others. */
public final class Rectifiers {
    private static final Definition LEAKY_RELU = Definition.promoting("leakyRelu");
    private static final Definition ELU = Definition.promoting("elu");
    private static final Definition SOFTPLUS = Definition.promoting("softplus");

    /** PyTorch's threshold. Above it softplus is x to within f32's precision. */
    private static final double SOFTPLUS_IS_LINEAR = 20;

    private Rectifiers() {}

    public static Tensor leakyRelu(Tensor input, double slope) {
        return bend(LEAKY_RELU, input, slope, 0, x -> x.mul(slope), (dy, _) -> dy.mul(slope));
    }

    public static Tensor elu(Tensor input, double alpha) {
        return bend(
                ELU,
                input,
                alpha,
                0,
                x -> x.expm1().mul(alpha),
                (dy, x) -> x.exp().mul(alpha).mul(dy));
    }

    public static Tensor softplus(Tensor input) {
        return bend(
                SOFTPLUS,
                input,
                1,
                SOFTPLUS_IS_LINEAR,
                x -> x.exp().log1p(),
                (dy, x) -> x.sigmoid().mul(dy));
    }

    /** The factor that {@code below} applies is an argument too, so that autocast sees it. */
    private static Tensor bend(
            Definition operation,
            Tensor input,
            double factor,
            double threshold,
            UnaryOperator<Tensor> below,
            BinaryOperator<Tensor> gradientBelow) {
        Types.requireFloating(operation.name(), input);
        return Formulas.withNumber(
                input,
                factor,
                (_, number) -> operation.apply(
                        call -> {
                            Tensor x = widened(call.argument(0));
                            call.gradient(
                                    0, dy -> Tensor.where(x.gt(threshold), dy, gradientBelow.apply(widened(dy), x)), x);
                            return Tensor.where(x.gt(threshold), x, below.apply(x))
                                    .to(call.argument(0).dtype());
                        },
                        input,
                        number));
    }
}
