package dev.mezzo.models.internal.transformer;

import dev.mezzo.nn.Layer;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.hooks.Affine;

/** A linear layer whose weight is [in, out], as GPT-2 stores it. */
public final class TransposedLinear extends Layer implements Affine {
    private final Tensor weight;
    private final Tensor bias;

    public TransposedLinear(Tensor weight, Tensor bias) {
        this.weight = parameter("weight", weight);
        this.bias = parameter("bias", bias);
    }

    @Override
    public Tensor transposedWeight() {
        return weight;
    }

    @Override
    public Tensor bias() {
        return bias;
    }

    @Override
    protected Tensor compute(Tensor x) {
        return x.linear(weight.transpose(0, 1), bias);
    }
}
