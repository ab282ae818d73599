package dev.mezzo.models.internal.transformer;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.AttentionOptions;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Which keys each query sees. The queries stand at the positions of the last keys.
 *
 * @param reach the greatest distance from a query to a key that it sees
 * @param mask booleans [batch, 1, 1, keys] that are false for padding; or, if the reach is {@link #UNLIMITED}, any mask
 */
record Visibility(boolean causal, long reach, @Nullable Tensor mask) {
    static final long UNLIMITED = Integer.MAX_VALUE;

    /** Fewer queries would waste less on the corners outside the window, and more on each call. */
    private static final long QUERIES_PER_CALL = 128;

    AttentionOptions options() {
        return causal ? AttentionOptions.CAUSAL : AttentionOptions.FULL;
    }

    /** Takes [batch, heads, positions, width], and options that were made from {@link #options}. */
    Tensor attend(Tensor queries, Tensor keys, Tensor values, AttentionOptions options) {
        return keys.size(2) - 1 <= reach
                ? queries.attention(keys, values, mask == null ? options : options.withMask(mask))
                : within(queries, keys, values, mask, keys.size(2) - queries.size(2), options);
    }

    /**
     * Gives each run of queries only the keys in its reach. The runs come from halving, because the gradient of a slice is as large
     * as what it was cut from: cutting each from the whole would make the backward pass quadratic.
     *
     * @param start the index of the key at whose position the first query stands
     */
    private Tensor within(
            Tensor queries,
            Tensor keys,
            Tensor values,
            @Nullable Tensor present,
            long start,
            AttentionOptions options) {
        long count = queries.size(2);
        long from = Math.max(0, start - reach);
        long to = Math.min(keys.size(2), start + count + (causal ? 0 : reach));
        long first = start - from;
        try (var _ = MemoryScope.open()) {
            Tensor nearKeys = keys.slice(2, from, to);
            Tensor nearValues = values.slice(2, from, to);
            Tensor near = present == null ? null : present.slice(3, from, to);
            if (count > QUERIES_PER_CALL) {
                long half = count / 2;
                Tensor early = within(queries.slice(2, 0, half), nearKeys, nearValues, near, first, options);
                Tensor late = within(queries.slice(2, half, count), nearKeys, nearValues, near, first + half, options);
                return Tensor.cat(List.of(early, late), 2).keep();
            }
            if (count > 1) {
                Tensor band = Tensor.ones(DType.BOOL, count, to - from)
                        .triu(first - reach)
                        .tril(first + reach);
                near = near == null ? band : near.logicalAnd(band);
            }
            return queries.attention(nearKeys, nearValues, near == null ? options : options.withMask(near))
                    .keep();
        }
    }
}
