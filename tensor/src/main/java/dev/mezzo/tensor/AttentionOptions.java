package dev.mezzo.tensor;

import dev.mezzo.tensor.internal.ops.nn.Attentions;
import dev.mezzo.tensor.internal.ops.nn.GroupedHeads;
import java.util.Objects;
import java.util.OptionalDouble;
import org.jspecify.annotations.Nullable;

/** Which keys each query of {@link Tensor#attention} sees, and how they are weighed. Immutable. */
public final class AttentionOptions {
    /** Every query sees every key. */
    public static final AttentionOptions FULL =
            new AttentionOptions(false, null, OptionalDouble.empty(), 0, null, false);

    /** The last query sees every key, and each before it one fewer, so that a KV cache needs no mask. */
    public static final AttentionOptions CAUSAL =
            new AttentionOptions(true, null, OptionalDouble.empty(), 0, null, false);

    private final boolean causal;
    private final @Nullable Tensor mask;
    private final OptionalDouble scale;
    private final double dropout;
    private final @Nullable Generator generator;
    private final boolean grouped;

    private AttentionOptions(
            boolean causal,
            @Nullable Tensor mask,
            OptionalDouble scale,
            double dropout,
            @Nullable Generator generator,
            boolean grouped) {
        this.causal = causal;
        this.mask = mask;
        this.scale = scale;
        this.dropout = dropout;
        this.generator = generator;
        this.grouped = grouped;
    }

    /** Adds a mask that broadcasts to [.., queries, keys]: booleans, true to keep, or floats to add to the scores. Autocast never lowers it. */
    public AttentionOptions withMask(Tensor mask) {
        Objects.requireNonNull(mask, "withMask: the mask is null");
        return new AttentionOptions(causal, mask, scale, dropout, generator, grouped);
    }

    /** Multiplies the scores by {@code scale}, in place of one over the square root of the keys' width. */
    public AttentionOptions withScale(double scale) {
        return new AttentionOptions(causal, mask, OptionalDouble.of(scale), dropout, generator, grouped);
    }

    /** Applies {@link Tensor#dropout} to the weights, which then take memory for every query and key. */
    public AttentionOptions withDropout(double probability, Generator generator) {
        Objects.requireNonNull(generator, "withDropout: the generator is null");
        return new AttentionOptions(causal, mask, scale, probability, generator, grouped);
    }

    /**
     * Lets the query [.., heads, queries, width] have a multiple of the keys' and values' heads, so that each of those
     * serves a run of its heads. This is grouped-query attention, PyTorch's {@code enable_gqa}.
     */
    public AttentionOptions withGroupedHeads() {
        return new AttentionOptions(causal, mask, scale, dropout, generator, true);
    }

    Tensor attend(Tensor query, Tensor key, Tensor value) {
        Attentions attention = new Attentions(causal, scale, dropout, generator == null ? null : generator::reserve);
        return grouped
                ? GroupedHeads.apply(attention, query, key, value, mask)
                : attention.apply(query, key, value, mask);
    }
}
