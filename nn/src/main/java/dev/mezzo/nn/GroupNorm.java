package dev.mezzo.nn;

import dev.mezzo.tensor.Tensor;

/**
 * Normalises groups of the channels of [batch, channels, ..], then applies a "weight" that starts as ones and a "bias" that
 * starts as zeros.
 */
public final class GroupNorm extends Layer {
    private final long groups;
    private final Tensor weight;
    private final Tensor bias;
    private final double epsilon;

    /** Splits this many channels into groups of equal size, with an epsilon of 1e-5. */
    public GroupNorm(long groups, long channels) {
        this(groups, channels, 1e-5);
    }

    /** As {@link #GroupNorm(long, long)}, adding {@code epsilon} to the variance. */
    public GroupNorm(long groups, long channels, double epsilon) {
        this(groups, Tensor.ones(divisible(channels, groups)), Tensor.zeros(channels), epsilon);
    }

    /** Takes the given tensors, of shape [channels], as its parameters. */
    public GroupNorm(long groups, Tensor weight, Tensor bias, double epsilon) {
        if (weight.rank() != 1 || !weight.shape().equals(bias.shape())) {
            throw new IllegalArgumentException(
                    "GroupNorm: the weight has shape %s and the bias %s; both must be [channels]"
                            .formatted(weight.shape(), bias.shape()));
        }
        divisible(weight.numel(), groups);
        this.groups = groups;
        this.weight = parameter("weight", weight);
        this.bias = parameter("bias", bias);
        this.epsilon = epsilon;
    }

    private static long divisible(long channels, long groups) {
        if (groups < 1 || channels < 1 || channels % groups != 0) {
            throw new IllegalArgumentException(
                    "GroupNorm: %d channels do not split into %d group(s); use positive numbers, and groups that divide the channels"
                            .formatted(channels, groups));
        }
        return channels;
    }

    @Override
    protected Tensor compute(Tensor input) {
        return input.groupNorm(groups, weight, bias, epsilon);
    }
}
