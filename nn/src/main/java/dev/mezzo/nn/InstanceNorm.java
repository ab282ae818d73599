package dev.mezzo.nn;

import dev.mezzo.tensor.Tensor;
import org.jspecify.annotations.Nullable;

/**
 * Normalises each channel of each sample of [batch, channels, ..], like PyTorch's {@code InstanceNorm1d} and
 * {@code InstanceNorm2d}. It keeps no running statistics, and the batch dimension may not be left out.
 */
public final class InstanceNorm extends Layer {
    private final long channels;
    private final @Nullable Tensor weight;
    private final @Nullable Tensor bias;
    private final double epsilon;

    /** Normalises this many channels, with an epsilon of 1e-5 and, as in PyTorch, no parameters. */
    public InstanceNorm(long channels) {
        this(channels, 1e-5, false);
    }

    /** Adds {@code epsilon} to the variance, with or without a "weight" and a "bias": PyTorch's {@code affine}. */
    public InstanceNorm(long channels, double epsilon, boolean hasWeights) {
        if (channels < 1) {
            throw new IllegalArgumentException("InstanceNorm: got %d channels; pass 1 or more".formatted(channels));
        }
        this.channels = channels;
        this.weight = hasWeights ? parameter("weight", Tensor.ones(channels)) : null;
        this.bias = hasWeights ? parameter("bias", Tensor.zeros(channels)) : null;
        this.epsilon = epsilon;
    }

    @Override
    protected Tensor compute(Tensor input) {
        if (input.rank() < 2 || input.size(1) != channels) {
            throw new IllegalArgumentException(
                    "InstanceNorm: the input has shape %s; pass [batch, %d, ..]".formatted(input.shape(), channels));
        }
        return input.instanceNorm(weight, bias, epsilon);
    }
}
