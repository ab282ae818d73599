package dev.mezzo.nn;

import dev.mezzo.tensor.Tensor;

/** Averages a sequence of any length down, or up, to a given one. */
public final class AdaptiveAvgPool1d extends Layer {
    private final long length;

    /** Pools to this length. */
    public AdaptiveAvgPool1d(long length) {
        this.length = length;
    }

    @Override
    protected Tensor compute(Tensor input) {
        return input.adaptiveAvgPool1d(length);
    }
}
