package dev.mezzo.nn;

import dev.mezzo.tensor.Tensor;
import java.util.List;

/**
 * The keys and values that one {@link MultiheadAttention} has seen of a batch of sequences. They are in no memory scope,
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

    /** Returns the keys and the values so far, each followed by the given ones. */
    List<Tensor> followedBy(Tensor keys, Tensor values) {
        return held.isEmpty()
                ? List.of(keys, values)
                : List.of(Tensor.cat(List.of(held.get(0), keys), -2), Tensor.cat(List.of(held.get(1), values), -2));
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
