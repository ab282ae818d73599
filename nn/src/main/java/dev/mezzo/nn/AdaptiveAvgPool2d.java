package dev.mezzo.nn;

import dev.mezzo.tensor.Tensor;

/** Averages an image of any size down, or up, to a given one. */
public final class AdaptiveAvgPool2d extends Layer {
    private final long height;
    private final long width;

    /** Pools to this size. */
    public AdaptiveAvgPool2d(long height, long width) {
        this.height = height;
        this.width = width;
    }

    @Override
    protected Tensor compute(Tensor input) {
        return input.adaptiveAvgPool2d(height, width);
    }
}
