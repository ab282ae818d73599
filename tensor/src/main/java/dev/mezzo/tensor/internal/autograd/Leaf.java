package dev.mezzo.tensor.internal.autograd;

import dev.mezzo.core.DType;
import dev.mezzo.core.internal.MemoryOwner;
import dev.mezzo.core.internal.Promotion;
import dev.mezzo.kernels.internal.cast.Copy;
import dev.mezzo.kernels.internal.nn.Update;
import dev.mezzo.kernels.internal.pointwise.Formula;
import dev.mezzo.kernels.internal.reduce.Finite;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.fusion.Computation;
import dev.mezzo.tensor.internal.fusion.Pointwise;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Node;
import dev.mezzo.tensor.internal.handle.Scope;
import dev.mezzo.tensor.spi.Tensors;
import java.util.Deque;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Where the gradient of a tensor that requires one is summed. The gradient is contiguous and in no scope. */
public final class Leaf extends Node {
    private @Nullable Handle gradient;

    /** Once a second gradient reaches a narrow tensor, their sum in f32, of which {@link #gradient} is the rounding. */
    private @Nullable Handle total;

    /** The gradient's version when the total was last rounded into it. A later write by the user replaces the total. */
    private long totalVersion;

    /** The gradient's version when it was last found finite, or -1. */
    private long finiteVersion = -1;

    private boolean broken;

    /** Whether some of the gradient came through autocast's f16 without a loss scale. */
    private boolean unscaled;

    /** Whether the tensor is a layer's parameter, whose gradient lives as long as the model. */
    private volatile boolean ofModel;

    /** That of the tensor, which can be converted between a forward pass and its backward pass. */
    volatile DType dtype;

    private Leaf(Handle tensor) {
        this.dtype = tensor.dtype();
        this.ofModel = tensor.storage().owner() == MemoryOwner.MODEL;
    }

    public static void makeParameter(Tensor tensor) {
        Handle handle = Handle.of(tensor);
        setRequiresGrad(handle, !handle.frozen);
        Tensors.persistWithModel(handle);
        if (handle.node instanceof Leaf leaf) {
            leaf.ofModel = true;
        }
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
            handle.link(new Leaf(handle), 0);
        } else if (!required && node instanceof Step) {
            throw new IllegalStateException("requiresGrad: this tensor is the result of an operation; use detach()");
        } else if (!required && node != null) {
            handle.link(null, 0);
            node.release();
        }
        handle.frozen = !required;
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

    /** Replaces the gradient by a copy of the given values. */
    public static void setGradient(Tensor tensor, Tensor values) {
        Leaf leaf = of("setGrad", tensor);
        if (leaf == null) {
            throw new IllegalStateException(
                    "setGrad: the tensor of shape %s is frozen, or the result of an operation; set that of a tensor made with requiresGrad(true)"
                            .formatted(tensor.shape()));
        }
        if (!values.shape().equals(tensor.shape())) {
            throw new IllegalArgumentException("setGrad: the gradient has shape %s; give one of the tensor's shape, %s"
                    .formatted(values.shape(), tensor.shape()));
        }
        try (var _ = Scope.open()) {
            leaf.replace(Handle.of(values).pin("setGrad").copy(leaf.dtype));
        }
    }

    /** Tells whether the gradient is not finite, or if a pass has overflowed or failed since it was last zeroed. */
    public static boolean hasBrokenGradient(Tensor tensor) {
        Leaf leaf = of("step", tensor);
        return leaf != null && leaf.isBroken();
    }

    public static boolean hasUnscaledGradient(Tensor tensor) {
        Leaf leaf = of("step", tensor);
        return leaf != null && leaf.unscaled;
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

    private synchronized boolean isBroken() {
        if (gradient == null || broken) {
            return broken;
        }
        long version = gradient.storage().version();
        if (version != finiteVersion && Finite.all(gradient.operand())) {
            finiteVersion = version;
        }
        return version != finiteVersion;
    }

    /** A pass that failed midway leaves gradients that no step may use. */
    synchronized void markIncomplete() {
        broken = true;
    }

    private synchronized void replace(Handle values) {
        clear();
        add(values, false);
    }

    private synchronized void clear() {
        if (gradient != null) {
            gradient.free();
        }
        if (total != null) {
            total.free();
        }
        gradient = null;
        total = null;
        finiteVersion = -1;
        broken = false;
        unscaled = false;
    }

    /** Divides a gradient by the loss scale, remembers if it is not finite, and adds it. Tells whether it was finite. */
    synchronized boolean addScaled(Handle scaled, double scale) {
        Handle divided = isSoleOwner(scaled) ? scaled : Handle.empty(scaled.dtype(), scaled.shape());
        boolean finite = Update.unscale(scaled.operand(), scale, divided.operand());
        broken |= !finite;
        if (gradient == null && finite && scale >= 1) {
            finiteVersion = divided.storage().version();
        }
        add(divided, false);
        return finite;
    }

    synchronized void add(Handle arrived, boolean neededScale) {
        unscaled |= neededScale;
        if (gradient == null) {
            Pointwise.store(List.of(arrived));
            gradient = isSoleOwner(arrived) ? arrived : arrived.copy(arrived.dtype());
            hold(gradient);
            return;
        }
        Handle sum = gradient.dtype() == Promotion.accumulator(gradient.dtype()) ? gradient : totalOf(gradient);
        Pointwise.into(sum, new Computation(Formula.ADD, sum.dtype()), sum, arrived);
        if (sum != gradient) {
            Copy.cast(sum.operand(), gradient.target());
        }
        gradient.storage().markChanged();
        totalVersion = gradient.storage().version();
    }

    private Handle totalOf(Handle narrow) {
        if (total == null) {
            total = narrow.copy(DType.F32);
            hold(total);
        } else if (totalVersion != narrow.storage().version()) {
            Copy.cast(narrow.operand(), total.operand());
        }
        return total;
    }

    private void hold(Handle sum) {
        sum.persist();
        if (ofModel) {
            sum.storage().setOwner(MemoryOwner.MODEL);
        }
    }

    private static boolean isSoleOwner(Handle handle) {
        return handle.storage().holders() == 1
                && !handle.storage().isWrapped()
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
