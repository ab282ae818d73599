package dev.mezzo.nn;

import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.ScaledTensor;
import dev.mezzo.tensor.Tensor;
import java.util.OptionalLong;

/** Replaces each integer by its row of a "weight" of shape [count, width]. */
public final class Embedding extends NarrowableLayer {
    private final OptionalLong padding;

    /** Draws the rows from the standard normal distribution, as PyTorch does. */
    public Embedding(long count, long width, Generator generator) {
        this(generator.randn(count, width));
    }

    /** As {@link #Embedding(long, long, Generator)}, where the row of {@code paddingIndex} starts as zeros and does not learn. */
    public Embedding(long count, long width, long paddingIndex, Generator generator) {
        this(withZeroRow(generator.randn(count, width), paddingIndex), paddingIndex);
    }

    /** Uses the given table itself. */
    public Embedding(Tensor weight) {
        this(weight, OptionalLong.empty());
    }

    /** Uses the given table itself, in which the row of {@code paddingIndex} does not learn. */
    public Embedding(Tensor weight, long paddingIndex) {
        this(weight, OptionalLong.of(paddingIndex));
    }

    /** Uses a table in 8 or 4 bits, which does not learn. */
    public Embedding(ScaledTensor weight) {
        super(weight);
        this.padding = OptionalLong.empty();
    }

    private Embedding(Tensor weight, OptionalLong padding) {
        super(weight);
        this.padding = padding;
    }

    private static Tensor withZeroRow(Tensor table, long index) {
        table.select(0, index).fillInPlace(0).free();
        return table;
    }

    @Override
    public Tensor computeWith(ScaledTensor weight, Tensor indices) {
        return indices.embedding(weight);
    }

    @Override
    Tensor computeWide(Tensor weight, Tensor indices) {
        return padding.isPresent() ? indices.embedding(weight, padding.getAsLong()) : indices.embedding(weight);
    }
}
