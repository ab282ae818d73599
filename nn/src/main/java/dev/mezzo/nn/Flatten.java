package dev.mezzo.nn;

import dev.mezzo.tensor.Tensor;

/** Merges dimensions. */
public final class Flatten extends Layer {
    private final int first;
    private final int last;

    /** Merges all but the batch dimension. */
    public Flatten() {
        this(1, -1);
    }

    /** Merges the dimensions from {@code first} to {@code last}, both included. */
    public Flatten(int first, int last) {
        this.first = first;
        this.last = last;
    }

    @Override
    protected Tensor compute(Tensor input) {
        return input.flatten(first, last);
    }
}
