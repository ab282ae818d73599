package dev.mezzo.tensor.internal.hooks;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.autograd.Backward;
import dev.mezzo.tensor.internal.autograd.Leaf;

/** What layers, optimizers and the loss scaler do to the tensors that learn. */
public final class Leaves {
    private Leaves() {}

    /** Runs backward from {@code scale * loss}, leaving unscaled gradients. Tells whether all were finite. */
    public static boolean scaledBackward(Tensor loss, double scale) {
        return Backward.runScaled(loss, scale);
    }

    /** Tells whether a scaled backward pass has brought this leaf a non-finite gradient since it was last zeroed. */
    public static boolean hasOverflowed(Tensor leaf) {
        return Leaf.hasOverflowed(leaf);
    }

    /** Throws if a tensor is the result of an operation, whose gradient flows on and is never kept. */
    public static void requireLearnable(String operation, Tensor tensor) {
        if (Leaf.isResult(tensor)) {
            throw new IllegalArgumentException(
                    "%s: the tensor of shape %s was computed from another that requires a gradient, so it would never learn; pass detach().requiresGrad(true)"
                            .formatted(operation, tensor.shape()));
        }
    }

    /** Changes the dtype of a tensor in place, and drops its gradient. */
    public static void convert(Tensor tensor, DType dtype) {
        Leaf.convert(tensor, dtype);
    }
}
