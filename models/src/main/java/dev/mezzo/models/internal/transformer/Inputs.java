package dev.mezzo.models.internal.transformer;

import dev.mezzo.core.DType;
import dev.mezzo.nn.KvCache;
import dev.mezzo.tensor.Tensor;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What a transformer reads.
 *
 * @param ids the tokens, [batch, length]
 * @param mask false or 0 for padding
 * @param caches one for each block, or none
 */
public record Inputs(
        Tensor ids, @Nullable Tensor mask, @Nullable Tensor typeIds, List<KvCache> caches) {
    public Inputs {
        if (ids.rank() != 2 || ids.numel() == 0 || !ids.dtype().isInteger()) {
            throw new IllegalArgumentException(
                    "forward: the ids are %s %s; pass integers of shape [batch, length], with neither size 0"
                            .formatted(ids.dtype(), ids.shape()));
        }
        requireShape("mask", mask, ids);
        requireShape("typeIds", typeIds, ids);
    }

    public Inputs(Tensor ids, @Nullable Tensor mask) {
        this(ids, mask, null, List.of());
    }

    private static void requireShape(String name, @Nullable Tensor tensor, Tensor ids) {
        if (tensor != null && !tensor.shape().equals(ids.shape())) {
            throw new IllegalArgumentException("forward: %s has the shape %s; pass one with the shape of the ids, %s"
                    .formatted(name, tensor.shape(), ids.shape()));
        }
    }

    static void requireWithin(long tokens, long positions) {
        if (tokens > positions) {
            throw new IllegalArgumentException(
                    "forward: there are %d tokens in a row, and the model has %d positions; truncate the text"
                            .formatted(tokens, positions));
        }
    }

    /** Returns booleans [batch, length] that are true for a token and false for padding. */
    public Tensor present() {
        return mask == null ? Tensor.ones(DType.BOOL, ids.shape().toArray()) : mask.to(DType.BOOL);
    }

    /** Returns the position of the first of the ids. */
    long start() {
        return caches.isEmpty() ? 0 : caches.getFirst().length();
    }
}
