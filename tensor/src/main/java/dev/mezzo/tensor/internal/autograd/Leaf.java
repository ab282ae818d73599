package dev.mezzo.tensor.internal.autograd;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.internal.nn.Update;
import dev.mezzo.kernels.internal.pointwise.Elementwise;
import dev.mezzo.kernels.internal.pointwise.Formula;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Node;
import java.util.Deque;
import org.jspecify.annotations.Nullable;

/** Where the gradient of a tensor that requires one is summed. The gradient is contiguous and in no scope. */
public final class Leaf extends Node {
    private @Nullable Handle gradient;
    private boolean overflowed;

    /** That of the tensor, which can be converted between a forward pass and its backward pass. */
    volatile DType dtype;

    private Leaf(DType dtype) {
        this.dtype = dtype;
    }

    public static boolean requiresGrad(Tensor tensor) {
        return Handle.of(tensor).node != null;
    }

    /** Tells whether a tensor is the recorded result of an operation, and so can never hold a gradient. */
    public static boolean isResult(Tensor tensor) {
        return Handle.of(tensor).node instanceof Step;
    }

    public static Tensor setRequiresGrad(Tensor tensor, boolean required) {
        Handle handle = Handle.of(tensor);
        handle.requireLive("requiresGrad");
        Node node = handle.node;
        if (required && !handle.dtype().isFloating()) {
            throw new IllegalArgumentException("requiresGrad: %s values have no gradient; cast them to a floating dtype"
                    .formatted(handle.dtype()));
        } else if (required && node == null) {
            handle.link(new Leaf(handle.dtype()), 0);
        } else if (!required && node instanceof Step) {
            throw new IllegalStateException("requiresGrad: this tensor is the result of an operation; use detach()");
        } else if (!required && node != null) {
            handle.link(null, 0);
            node.release();
        }
        return tensor;
    }

    private static @Nullable Leaf of(String operation, Tensor tensor) {
        Handle handle = Handle.of(tensor);
        handle.requireLive(operation);
        return handle.node instanceof Leaf leaf ? leaf : null;
    }

    public static @Nullable Tensor gradientOf(Tensor tensor) {
        Leaf leaf = of("grad", tensor);
        return leaf == null ? null : leaf.gradient();
    }

    public static void clearGradient(Tensor tensor) {
        Leaf leaf = of("zeroGrad", tensor);
        if (leaf != null) {
            leaf.clear();
        }
    }

    public static boolean hasOverflowed(Tensor tensor) {
        Leaf leaf = of("step", tensor);
        return leaf != null && leaf.overflowed();
    }

    /** Casts a tensor where it stands, so that all who hold it see the new dtype. Its gradient is dropped. */
    public static void convert(Tensor tensor, DType dtype) {
        Handle.of(tensor).convert(dtype);
        Leaf leaf = of("to", tensor);
        if (leaf != null) {
            leaf.dtype = dtype;
            leaf.clear();
        }
    }

    private synchronized @Nullable Tensor gradient() {
        return gradient == null ? null : gradient.pin("grad");
    }

    private synchronized boolean overflowed() {
        return overflowed;
    }

    private synchronized void clear() {
        if (gradient != null) {
            gradient.free();
        }
        gradient = null;
        overflowed = false;
    }

    /** Divides a gradient by the loss scale, remembers if it is not finite, and adds it. Tells whether it was finite. */
    synchronized boolean addScaled(Handle scaled, double scale) {
        Handle unscaled = isSoleOwner(scaled) ? scaled : Handle.empty(scaled.dtype(), scaled.shape());
        boolean finite = Update.unscale(scaled.operand(), scale, unscaled.operand());
        overflowed |= !finite;
        add(unscaled);
        return finite;
    }

    synchronized void add(Handle arrived) {
        if (gradient == null) {
            gradient = isSoleOwner(arrived) ? arrived : arrived.copy(arrived.dtype());
            gradient.persist();
        } else {
            Elementwise.apply(Formula.ADD, gradient.dtype(), gradient.operand(), gradient.operand(), arrived.operand());
            gradient.storage().markChanged();
        }
    }

    private static boolean isSoleOwner(Handle handle) {
        return handle.storage().holders() == 1
                && handle.layout().isContiguous()
                && !handle.isRecast()
                && handle.shape().numel() * handle.dtype().byteSize()
                        == handle.storage().bytes();
    }

    @Override
    protected void dispose(Deque<Node> released) {
        clear();
    }
}
