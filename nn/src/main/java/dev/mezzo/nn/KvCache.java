package dev.mezzo.nn;

import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.util.List;

/**
 * The keys and values that one attention layer has seen of a batch of sequences. They are in no memory scope,
 * and no gradient flows to them. For one thread at a time.
 */
public final class KvCache implements AutoCloseable {
    private List<Tensor> held = List.of();

    /** Starts empty. */
    public KvCache() {}

    /** Returns the number of positions seen. */
    public long length() {
        return held.isEmpty() ? 0 : held.getFirst().size(-2);
    }

    /**
     * Adds keys and values [.., positions, width], and returns all the keys and then all the values, as handles in the
     * caller's memory scope. For attention of your own; {@link MultiheadAttention} fills its cache itself.
     */
    public List<Tensor> append(Tensor keys, Tensor values) {
        List<Tensor> seen = followedBy(keys, values);
        hold(seen);
        return seen;
    }

    /** Returns copies of the keys and the values so far, each followed by the given ones. */
    List<Tensor> followedBy(Tensor keys, Tensor values) {
        if (keys.rank() < 2 || values.rank() < 2 || keys.size(-2) != values.size(-2)) {
            throw new IllegalArgumentException(
                    "KvCache: keys of shape %s do not fit values of shape %s; both must be [.., positions, width]"
                            .formatted(keys.shape(), values.shape()));
        }
        try (var _ = MemoryScope.open()) {
            Tensor allKeys = Tensor.cat(held.isEmpty() ? List.of(keys) : List.of(held.get(0), keys), -2);
            Tensor allValues = Tensor.cat(held.isEmpty() ? List.of(values) : List.of(held.get(1), values), -2);
            return List.of(allKeys.keep(), allValues.keep());
        }
    }

    void hold(List<Tensor> keysAndValues) {
        close();
        held = keysAndValues.stream().map(tensor -> tensor.detach().persist()).toList();
    }

    /** Frees the keys and values now, and leaves the cache empty. */
    @Override
    public void close() {
        held.forEach(Tensor::free);
        held = List.of();
    }
}
