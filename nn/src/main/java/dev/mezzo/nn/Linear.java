package dev.mezzo.nn;

import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.ScaledTensor;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.Tensors;
import org.jspecify.annotations.Nullable;

/** An affine map of the last dimension, with a "weight" of shape [out, in] and a "bias" of shape [out]. */
public final class Linear extends NarrowableLayer {
    private final @Nullable Tensor bias;
    private final boolean transposed;

    /** Draws weight and bias evenly from within one over the square root of {@code in}, as PyTorch does. */
    public Linear(long in, long out, Generator generator) {
        this(in, out, true, generator);
    }

    /** As {@link #Linear(long, long, Generator)}, with or without a bias. */
    public Linear(long in, long out, boolean hasBias, Generator generator) {
        double bound = 1 / Math.sqrt((double) Math.max(in, 1));
        this(generator.uniform(-bound, bound, out, in), hasBias ? generator.uniform(-bound, bound, out) : null);
    }

    /** Uses the given tensors themselves. Passing another layer's weight ties the two. */
    public Linear(Tensor weight, @Nullable Tensor bias) {
        this(weight, bias, false);
    }

    private Linear(Tensor weight, @Nullable Tensor bias, boolean transposed) {
        super(weight);
        this.bias = bias == null ? null : parameter("bias", bias);
        this.transposed = transposed;
    }

    /** Uses a weight in 8 or 4 bits, which does not learn. */
    public Linear(ScaledTensor weight, @Nullable Tensor bias) {
        super(weight);
        this.bias = bias == null ? null : parameter("bias", bias);
        this.transposed = false;
    }

    /** As {@link #Linear(Tensor, Tensor)}, with a weight of shape [in, out]. */
    public static Linear transposed(Tensor weight, @Nullable Tensor bias) {
        return new Linear(weight, bias, true);
    }

    /** Returns the bias itself, or null. */
    public @Nullable Tensor bias() {
        return bias;
    }

    @Override
    public boolean isTransposed() {
        return transposed && scaledWeight() == null;
    }

    @Override
    public Tensor computeWith(ScaledTensor weight, Tensor input) {
        return input.linear(weight, bias);
    }

    @Override
    Tensor computeWide(Tensor weight, Tensor input) {
        if (!training || !weight.requiresGrad()) {
            return Tensors.linearInPanels(input, weight, transposed, bias);
        }
        return input.linear(transposed ? weight.transpose(0, 1) : weight, bias);
    }
}
