package dev.mezzo.models.internal.transformer;

import dev.mezzo.nn.Layer;
import dev.mezzo.tensor.Tensor;
import org.jspecify.annotations.Nullable;

/** Layer norm from stored tensors, or RMS norm if there is no bias. */
public final class Norm extends Layer {
    private final Tensor weight;
    private final @Nullable Tensor bias;
    private final double epsilon;

    public Norm(Tensor weight, @Nullable Tensor bias, double epsilon) {
        this.weight = parameter("weight", weight);
        this.bias = bias == null ? null : parameter("bias", bias);
        this.epsilon = epsilon;
    }

    @Override
    protected Tensor compute(Tensor x) {
        return bias == null ? x.rmsNorm(weight, epsilon) : x.layerNorm(weight, bias, epsilon);
    }
}
