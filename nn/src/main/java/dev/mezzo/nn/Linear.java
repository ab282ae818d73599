package dev.mezzo.nn;

import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.ScaledTensor;
import dev.mezzo.tensor.Tensor;
import org.jspecify.annotations.Nullable;

/** An affine map of the last dimension, with a "weight" of shape [out, in] and a "bias" of shape [out]. */
public final class Linear extends Layer {
    final Weight weight;
    private final @Nullable Tensor bias;

    /** Draws weight and bias evenly from within one over the square root of {@code in}, as PyTorch does. */
    public Linear(long in, long out, Generator generator) {
        this(in, out, true, generator);
    }

    /** As {@link #Linear(long, long, Generator)}, with or without a bias. */
    public Linear(long in, long out, boolean hasBias, Generator generator) {
        double bound = 1 / Math.sqrt((double) Math.max(in, 1));
        this.weight = new Weight(this, generator.uniform(-bound, bound, out, in));
        this.bias = hasBias ? parameter("bias", generator.uniform(-bound, bound, out)) : null;
    }

    /** Uses the given tensors themselves. Passing another layer's weight ties the two. */
    public Linear(Tensor weight, @Nullable Tensor bias) {
        this.weight = new Weight(this, weight);
        this.bias = bias == null ? null : parameter("bias", bias);
    }

    /** Uses a weight in 8 or 4 bits, which does not learn. */
    public Linear(ScaledTensor weight, @Nullable Tensor bias) {
        this.weight = new Weight(this, weight);
        this.bias = bias == null ? null : parameter("bias", bias);
    }

    /**
     * Returns the weight itself.
     *
     * @throws IllegalStateException if it is scaled
     */
    public Tensor weight() {
        return weight.wide();
    }

    /** Returns the weight itself if it is scaled, and else null. */
    public @Nullable ScaledTensor scaledWeight() {
        return weight.scaled();
    }

    /** Returns the bias itself, or null. */
    public @Nullable Tensor bias() {
        return bias;
    }

    @Override
    protected Tensor compute(Tensor input) {
        ScaledTensor scaled = weight.scaled();
        return scaled == null ? input.linear(weight.wide(), bias) : input.linear(scaled, bias);
    }
}
