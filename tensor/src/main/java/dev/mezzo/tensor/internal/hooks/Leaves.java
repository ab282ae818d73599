package dev.mezzo.tensor.internal.hooks;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.autograd.Backward;
import dev.mezzo.tensor.internal.autograd.Leaf;
import dev.mezzo.tensor.internal.handle.Folds;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Scope;

/** What layers, optimizers and the loss scaler do to the tensors that learn. */
public final class Leaves {
    private Leaves() {}

    /** Runs backward from {@code scale * loss}, leaving unscaled gradients. Tells whether all were finite. */
    public static boolean scaledBackward(Tensor loss, double scale) {
        return Backward.runScaled(loss, scale);
    }

    /** Tells whether a leaf's gradient is not finite, or a scaled one was not since it was last zeroed. */
    public static boolean hasBrokenGradient(Tensor leaf) {
        return Leaf.hasBrokenGradient(leaf);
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

    /** Tells whether every value of a floating tensor is finite. */
    public static boolean isFinite(Tensor tensor) {
        try (var _ = Scope.open()) {
            return Folds.allFinite(Handle.of(tensor).pin("isFinite"));
        }
    }
}
