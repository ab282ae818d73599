package dev.mezzo.nn;

import dev.mezzo.tensor.PoolOptions;
import dev.mezzo.tensor.Tensor;

/** Takes the largest value of each window of a sequence. */
public final class MaxPool1d extends Layer {
    private final PoolOptions options;

    /** Pools windows of this length that lie side by side. */
    public MaxPool1d(int size) {
        this(PoolOptions.window(size));
    }

    /** Pools the given windows. */
    public MaxPool1d(PoolOptions options) {
        this.options = options;
    }

    @Override
    protected Tensor compute(Tensor input) {
        return input.maxPool1d(options);
    }
}
