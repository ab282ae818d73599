package dev.mezzo.models.internal.transformer;

import dev.mezzo.nn.Layer;
import dev.mezzo.tensor.Tensor;
import java.util.function.UnaryOperator;

/** The connection around one half of a block, with the norms and the dropout that stand at three places in it. */
public record Residual(
        UnaryOperator<Tensor> beforeBranch, UnaryOperator<Tensor> afterBranch, UnaryOperator<Tensor> afterSum) {
    public static Residual normFirst(Layer norm, UnaryOperator<Tensor> afterBranch) {
        return new Residual(norm::forward, afterBranch, UnaryOperator.identity());
    }

    public static Residual normLast(Layer norm, UnaryOperator<Tensor> afterBranch) {
        return new Residual(UnaryOperator.identity(), afterBranch, norm::forward);
    }

    Tensor around(Tensor x, UnaryOperator<Tensor> branch) {
        return afterSum.apply(x.add(afterBranch.apply(branch.apply(beforeBranch.apply(x)))));
    }
}
