package dev.mezzo.cli.gpt;

import dev.mezzo.tensor.Tensor;
import java.util.List;
import java.util.function.UnaryOperator;

/** The keys and values of the tokens that a {@link Gpt} has read, so that a new token costs only its own work. */
final class KeyValueCache {
    private final Tensor keys;
    private final Tensor values;
    private long length;

    /** Takes room for one whole context, in the caller's memory scope. */
    KeyValueCache(Gpt.Size size) {
        keys = Tensor.zeros(size.layers(), 1, size.heads(), size.context(), size.width() / size.heads());
        values = keys.zerosLike();
    }

    long length() {
        return length;
    }

    void clear() {
        length = 0;
    }

    /** Counts in new tokens, and returns the position of the first. */
    long advance(long count) {
        length += count;
        return length - count;
    }

    /** Returns what stores a block's new keys and values from {@code start} on, and gives back all of them. */
    UnaryOperator<List<Tensor>> recall(int block, long start) {
        return fresh -> List.of(
                fresh.get(0),
                extend(keys.select(0, block), start, fresh.get(1)),
                extend(values.select(0, block), start, fresh.get(2)));
    }

    private Tensor extend(Tensor kept, long start, Tensor fresh) {
        kept.slice(2, start, length).copyInPlace(fresh);
        return kept.slice(2, 0, length);
    }
}
