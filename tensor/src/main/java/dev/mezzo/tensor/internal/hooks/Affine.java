package dev.mezzo.tensor.internal.hooks;

import dev.mezzo.tensor.Tensor;

/** A layer outside {@code nn} that computes what a linear layer does, and can be replaced by one. */
public interface Affine {
    /** Returns the parameter itself, whose shape is [in, out]. */
    Tensor transposedWeight();

    Tensor bias();
}
