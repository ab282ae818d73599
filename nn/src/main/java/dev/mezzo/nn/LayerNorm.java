package dev.mezzo.nn;

import dev.mezzo.tensor.Tensor;

/** Normalises the last dimensions, then applies a "weight" that starts as ones and a "bias" that starts as zeros. */
public final class LayerNorm extends Layer {
    private final Tensor weight;
    private final Tensor bias;
    private final double epsilon;

    /** Normalises the last dimensions, which have the given sizes, with an epsilon of 1e-5. */
    public LayerNorm(long... shape) {
        this(shape, 1e-5);
    }

    /** As {@link #LayerNorm(long...)}, adding {@code epsilon} to the variance. */
    public LayerNorm(long[] shape, double epsilon) {
        this.weight = parameter("weight", Tensor.ones(shape));
        this.bias = parameter("bias", Tensor.zeros(shape));
        this.epsilon = epsilon;
    }

    @Override
    protected Tensor compute(Tensor input) {
        return input.layerNorm(weight, bias, epsilon);
    }
}
