package dev.mezzo.nn;

import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;

/** Replaces each integer by its row of a "weight" of shape [count, width]. */
public final class Embedding extends Layer {
    private final Tensor weight;

    /** Draws the rows from the standard normal distribution, as PyTorch does. */
    public Embedding(long count, long width, Generator generator) {
        this(generator.randn(count, width));
    }

    /** Uses the given table itself. */
    public Embedding(Tensor weight) {
        this.weight = parameter("weight", weight);
    }

    /** Returns the table itself. */
    public Tensor weight() {
        return weight;
    }

    @Override
    protected Tensor compute(Tensor indices) {
        return indices.embedding(weight);
    }
}
