package dev.mezzo.nn;

import dev.mezzo.tensor.PoolOptions;
import dev.mezzo.tensor.Tensor;

/** Takes the mean of each window of a sequence. */
public final class AvgPool1d extends Layer {
    private final PoolOptions options;

    /** Pools windows of this length that lie side by side. */
    public AvgPool1d(int size) {
        this(PoolOptions.window(size));
    }

    /** Pools the given windows. */
    public AvgPool1d(PoolOptions options) {
        this.options = options;
    }

    @Override
    protected Tensor compute(Tensor input) {
        return input.avgPool1d(options);
    }
}
