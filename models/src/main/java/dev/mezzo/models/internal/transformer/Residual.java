package dev.mezzo.models.internal.transformer;

import dev.mezzo.nn.Layer;
import dev.mezzo.tensor.Tensor;
import java.util.function.UnaryOperator;

/** The connection around one half of a block. Decoders normalise what goes in, and encoders what comes out. */
public record Residual(Layer norm, boolean normFirst, UnaryOperator<Tensor> dropout) {
    public static Residual normFirst(Layer norm, UnaryOperator<Tensor> dropout) {
        return new Residual(norm, true, dropout);
    }

    public static Residual normLast(Layer norm, UnaryOperator<Tensor> dropout) {
        return new Residual(norm, false, dropout);
    }

    Tensor around(Tensor x, UnaryOperator<Tensor> branch) {
        Tensor sum = x.add(dropout.apply(branch.apply(normFirst ? norm.forward(x) : x)));
        return normFirst ? sum : norm.forward(sum);
    }
}
