package dev.mezzo.nn;

import dev.mezzo.tensor.PoolOptions;
import dev.mezzo.tensor.Tensor;

/** Takes the largest value of each window of an image. */
public final class MaxPool2d extends Layer {
    private final PoolOptions options;

    /** Pools square windows that lie side by side. */
    public MaxPool2d(int size) {
        this(PoolOptions.window(size));
    }

    /** Pools the given windows. */
    public MaxPool2d(PoolOptions options) {
        this.options = options;
    }

    @Override
    protected Tensor compute(Tensor input) {
        return input.maxPool2d(options);
    }
}
