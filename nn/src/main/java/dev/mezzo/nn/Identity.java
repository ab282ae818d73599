package dev.mezzo.nn;

import dev.mezzo.tensor.Tensor;

/** Passes its input on. It stands in for a layer that a model goes without. */
public final class Identity extends Layer {
    /** Makes the layer, which has no state. */
    public Identity() {}

    @Override
    protected Tensor compute(Tensor input) {
        return input;
    }
}
