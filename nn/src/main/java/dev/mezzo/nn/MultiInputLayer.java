package dev.mezzo.nn;

import dev.mezzo.tensor.Tensor;

/**
 * The base of a layer that takes something other than one tensor. Give it methods of your own, and wrap each in
 * {@link #run}.
 *
 * {@snippet :
 * final class Gate extends MultiInputLayer {
 *     private final Layer linear;
 *
 *     Gate(long width, Generator random) {
 *         linear = child("linear", new Linear(width, width, random));
 *     }
 *
 *     Tensor forward(Tensor x, Tensor context) {
 *         return run(() -> x.mul(linear.forward(context).sigmoid()));
 *     }
 * }
 * }
 */
public abstract class MultiInputLayer extends Layer {
    /** Starts with nothing registered, in training mode. */
    protected MultiInputLayer() {}

    /** Refuses, since one tensor is not what this layer takes. */
    @Override
    protected final Tensor compute(Tensor input) {
        throw new IllegalStateException("%s: this layer does not run on one tensor; call one of its own methods"
                .formatted(getClass().getSimpleName()));
    }
}
