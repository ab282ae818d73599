package dev.mezzo.tensor;

import dev.mezzo.tensor.internal.ops.nn.Attentions;
import java.util.Objects;
import java.util.OptionalDouble;
import org.jspecify.annotations.Nullable;

/** Which keys each query of {@link Tensor#attention} sees, and how they are weighed. Immutable. */
public final class AttentionOptions {
    /** Every query sees every key. */
    public static final AttentionOptions FULL = new AttentionOptions(false, null, OptionalDouble.empty(), 0, null);

    /** The last query sees every key, and each before it one fewer, so that a KV cache needs no mask. */
    public static final AttentionOptions CAUSAL = new AttentionOptions(true, null, OptionalDouble.empty(), 0, null);

    private final boolean causal;
    private final @Nullable Tensor mask;
    private final OptionalDouble scale;
    private final double dropout;
    private final @Nullable Generator generator;

    private AttentionOptions(
            boolean causal,
            @Nullable Tensor mask,
            OptionalDouble scale,
            double dropout,
            @Nullable Generator generator) {
        this.causal = causal;
        this.mask = mask;
        this.scale = scale;
        this.dropout = dropout;
        this.generator = generator;
    }

    /** Adds a mask that broadcasts to [.., queries, keys]: booleans, true to keep, or floats to add to the scores. Autocast never lowers it. */
    public AttentionOptions withMask(Tensor mask) {
        Objects.requireNonNull(mask, "withMask: the mask is null");
        return new AttentionOptions(causal, mask, scale, dropout, generator);
    }

    /** Multiplies the scores by {@code scale}, in place of one over the square root of the keys' width. */
    public AttentionOptions withScale(double scale) {
        return new AttentionOptions(causal, mask, OptionalDouble.of(scale), dropout, generator);
    }

    /** Applies {@link Tensor#dropout} to the weights, which then take memory for every query and key. */
    public AttentionOptions withDropout(double probability, Generator generator) {
        Objects.requireNonNull(generator, "withDropout: the generator is null");
        return new AttentionOptions(causal, mask, scale, probability, generator);
    }

    Tensor attend(Tensor query, Tensor key, Tensor value) {
        return new Attentions(causal, scale, dropout, generator).apply(query, key, value, mask);
    }
}
