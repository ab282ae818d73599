package dev.mezzo.nn;

import dev.mezzo.tensor.Tensor;
import java.util.Objects;
import java.util.function.UnaryOperator;

/** The settings of a {@link TransformerEncoderLayer} or a {@link TransformerDecoderLayer}. Immutable. */
public final class TransformerOptions {
    /** PyTorch's: a feed-forward width of 2048, a dropout of 0.1, ReLU, and norms that come last, with an epsilon of 1e-5. */
    public static final TransformerOptions DEFAULT = new TransformerOptions(2048, 0.1, Tensor::relu, false, 1e-5);

    final long feedForwardWidth;
    final double dropout;
    final UnaryOperator<Tensor> activation;
    final boolean normFirst;
    final double epsilon;

    private TransformerOptions(
            long feedForwardWidth,
            double dropout,
            UnaryOperator<Tensor> activation,
            boolean normFirst,
            double epsilon) {
        this.feedForwardWidth = feedForwardWidth;
        this.dropout = dropout;
        this.activation = activation;
        this.normFirst = normFirst;
        this.epsilon = epsilon;
    }

    /** Sets the width between the two linear layers: PyTorch's {@code dim_feedforward}. */
    public TransformerOptions withFeedForwardWidth(long width) {
        if (width < 1) {
            throw new IllegalArgumentException(
                    "withFeedForwardWidth: the width is %d; pass 1 or more".formatted(width));
        }
        return new TransformerOptions(width, dropout, activation, normFirst, epsilon);
    }

    /** Sets the dropout of the attention weights, of the activation and of each residual branch. */
    public TransformerOptions withDropout(double probability) {
        return new TransformerOptions(
                feedForwardWidth,
                Dropout.requireProbability("withDropout", probability),
                activation,
                normFirst,
                epsilon);
    }

    /** Sets the function between the two linear layers, such as {@code Tensor::gelu}. */
    public TransformerOptions withActivation(UnaryOperator<Tensor> activation) {
        Objects.requireNonNull(activation, "withActivation: the function is null");
        return new TransformerOptions(feedForwardWidth, dropout, activation, normFirst, epsilon);
    }

    /** Normalises the input of each residual branch, in place of the sum after it. */
    public TransformerOptions withNormFirst(boolean normFirst) {
        return new TransformerOptions(feedForwardWidth, dropout, activation, normFirst, epsilon);
    }

    /** Sets what the norms add to the variance: PyTorch's {@code layer_norm_eps}. */
    public TransformerOptions withEpsilon(double epsilon) {
        if (!(epsilon >= 0 && Double.isFinite(epsilon))) {
            throw new IllegalArgumentException(
                    "withEpsilon: the epsilon is %s; pass a finite one of 0 or more".formatted(epsilon));
        }
        return new TransformerOptions(feedForwardWidth, dropout, activation, normFirst, epsilon);
    }
}
