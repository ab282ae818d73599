package dev.mezzo.nn;

import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.util.Arrays;

/** One epoch's division of examples into mini-batches. Each example is in one; the last may be smaller. Immutable. */
public final class Batches {
    private final long[] order;
    private final int size;

    private Batches(long[] order, int size) {
        this.order = order;
        this.size = size;
    }

    /** Deals this many examples, in random order, into batches of {@code size}. */
    public static Batches shuffled(long examples, int size, Generator generator) {
        if (examples < 0 || examples > 1 << 30 || size < 1) {
            throw new IllegalArgumentException(
                    "Batches.shuffled: got %d examples and a size of %d; pass from 0 to 2^30, and 1 or more"
                            .formatted(examples, size));
        }
        try (var _ = MemoryScope.open()) {
            return new Batches(generator.randperm(examples).toLongArray(), size);
        }
    }

    /** Returns the number of batches. */
    public int count() {
        return Math.ceilDiv(order.length, size);
    }

    /** Copies one batch out of a tensor whose first dimension runs over the examples. */
    public Tensor take(int batch, Tensor examples) {
        if (batch < 0 || batch >= count()) {
            throw new IndexOutOfBoundsException(
                    "take: there is no batch %d among %d; use one below count()".formatted(batch, count()));
        }
        if (examples.rank() == 0 || examples.size(0) != order.length) {
            throw new IllegalArgumentException("take: the tensor has shape %s; these batches need [%d, ..]"
                    .formatted(examples.shape(), order.length));
        }
        int first = batch * size;
        try (var _ = MemoryScope.open()) {
            long[] rows = Arrays.copyOfRange(order, first, first + Math.min(size, order.length - first));
            return examples.indexSelect(0, Tensor.of(rows)).keep();
        }
    }
}
