package dev.mezzo.models.internal.transformer;

import dev.mezzo.amp.Autocast;
import dev.mezzo.nn.Layer;
import dev.mezzo.tensor.Tensor;
import org.jspecify.annotations.Nullable;

/** A norm from stored tensors. */
public final class Norm extends Layer {
    private final Kind kind;
    private final Tensor weight;
    private final @Nullable Tensor bias;
    private final double epsilon;

    /** The formula. */
    public enum Kind {
        LAYER,
        RMS,
        /** Gemma's, which multiplies by one more than its weight. */
        RMS_PLUS_ONE
    }

    public Norm(Kind kind, Tensor weight, @Nullable Tensor bias, double epsilon) {
        this.kind = kind;
        this.weight = parameter("weight", weight);
        this.bias = bias == null ? null : parameter("bias", bias);
        this.epsilon = epsilon;
    }

    @Override
    protected Tensor compute(Tensor x) {
        return switch (kind) {
            case LAYER -> x.layerNorm(weight, bias, epsilon);
            case RMS -> x.rmsNorm(weight, epsilon);
            case RMS_PLUS_ONE -> x.rmsNorm(weightPlusOne(), epsilon);
        };
    }

    /** In 16 bits the sum would lose most of a small weight. */
    private Tensor weightPlusOne() {
        try (var _ = Autocast.off()) {
            return Embeddings.widened(weight).add(1);
        }
    }
}
