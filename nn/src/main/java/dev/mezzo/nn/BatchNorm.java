package dev.mezzo.nn;

import dev.mezzo.tensor.Tensor;
import org.jspecify.annotations.Nullable;

/**
 * Normalises each channel of [batch, channels, ..], like PyTorch's {@code BatchNorm1d} and {@code BatchNorm2d}. It
 * learns a "weight" and a "bias", and keeps "running_mean", "running_var" and "num_batches_tracked". Training mode
 * changes those three, and so is for one thread at a time.
 */
public final class BatchNorm extends Layer {
    private final @Nullable Tensor weight;
    private final @Nullable Tensor bias;
    private final Tensor mean;
    private final Tensor variance;
    private final Tensor batches;
    private final double momentum;
    private final double epsilon;

    /** Normalises this many channels, with a momentum of 0.1 and an epsilon of 1e-5. */
    public BatchNorm(long channels) {
        this(channels, 1e-5, 0.1);
    }

    /** Adds {@code epsilon} to the variance, and gives each batch the share {@code momentum} of the running statistics. */
    public BatchNorm(long channels, double epsilon, double momentum) {
        this(channels, epsilon, momentum, true);
    }

    /** As {@link #BatchNorm(long, double, double)}, with or without a weight and a bias: PyTorch's {@code affine}. */
    public BatchNorm(long channels, double epsilon, double momentum, boolean hasWeights) {
        this.weight = hasWeights ? parameter("weight", Tensor.ones(channels)) : null;
        this.bias = hasWeights ? parameter("bias", Tensor.zeros(channels)) : null;
        this.mean = buffer("running_mean", Tensor.zeros(channels), BufferOption.WIDE);
        this.variance = buffer("running_var", Tensor.ones(channels), BufferOption.WIDE);
        this.batches = buffer("num_batches_tracked", Tensor.scalar(0L));
        this.momentum = momentum;
        this.epsilon = epsilon;
    }

    @Override
    protected Tensor compute(Tensor input) {
        boolean training = isTraining();
        Tensor result = input.batchNorm(mean, variance, weight, bias, training, momentum, epsilon);
        if (training) {
            batches.addInPlace(1);
        }
        return result;
    }
}
