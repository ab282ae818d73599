package dev.mezzo.tensor.internal.ops.nn;

import dev.mezzo.core.internal.Shapes;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.handle.Scope;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Grouped-query attention, in which consecutive heads of the queries share one of the keys and values. Nothing is repeated in memory. */
public final class GroupedHeads {
    private static final int HEADS = -3;

    private GroupedHeads() {}

    public static Tensor apply(Attentions attention, Tensor query, Tensor key, Tensor value, @Nullable Tensor mask) {
        if (Stream.of(query, key, value).anyMatch(operand -> operand.rank() < 3)
                || key.size(HEADS) != value.size(HEADS)
                || key.size(HEADS) == 0
                || query.size(HEADS) % key.size(HEADS) != 0) {
            throw new IllegalArgumentException(("attention: query %s, key %s and value %s have no grouped heads; pass"
                            + " [.., heads, positions, width], with a multiple of the keys' and values' heads in the query")
                    .formatted(query.shape(), key.shape(), value.shape()));
        }
        long groups = key.size(HEADS);
        if (query.size(HEADS) == groups) {
            return attention.apply(query, key, value, mask);
        }
        if (mask != null && mask.rank() >= 3 && mask.size(HEADS) != 1 && mask.size(HEADS) != query.size(HEADS)) {
            throw new IllegalArgumentException(
                    "attention: a mask of shape %s does not fit a query of shape %s; give it one head, or as many as the query has"
                            .formatted(mask.shape(), query.shape()));
        }
        return Scope.call(() -> {
            Tensor queries = grouped(query, groups);
            Tensor keys = key.unsqueeze(HEADS);
            Tensor values = value.unsqueeze(HEADS);
            Tensor masks = mask == null || mask.rank() < 3 ? mask : grouped(mask, Math.min(mask.size(HEADS), groups));
            if (query.size(-2) != 1) {
                return attention.apply(queries, keys, values, masks).flatten(HEADS - 1, HEADS);
            }
            // A lone query sees every key. Its group's heads then pass for positions, and the keys are read once for
            // all.
            return new Attentions(false, attention.scale(), attention.dropout(), attention.generator())
                    .apply(swapped(queries), keys, values, masks == null || masks.rank() < 3 ? masks : swapped(masks))
                    .transpose(HEADS, -2)
                    .flatten(HEADS - 1, HEADS);
        });
    }

    private static Tensor grouped(Tensor x, long groups) {
        int heads = x.rank() + HEADS;
        return x.reshape(Shapes.splice(x.shape(), heads, heads + 1, groups, x.size(HEADS) / groups)
                .toArray());
    }

    private static Tensor swapped(Tensor x) {
        return x.transpose(HEADS, -2);
    }
}
