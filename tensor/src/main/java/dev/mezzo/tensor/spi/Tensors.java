package dev.mezzo.tensor.spi;

import dev.mezzo.core.DType;
import dev.mezzo.core.internal.Allocator;
import dev.mezzo.core.internal.MemoryOwner;
import dev.mezzo.kernels.internal.cast.Copy;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.autograd.Backward;
import dev.mezzo.tensor.internal.autograd.Leaf;
import dev.mezzo.tensor.internal.fusion.Folds;
import dev.mezzo.tensor.internal.handle.Context;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Scope;
import dev.mezzo.tensor.internal.ops.reduce.Linears;
import dev.mezzo.tensor.internal.saved.Recomputation;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** What layers, optimizers and autocast do to tensors, and users have no need of. */
public final class Tensors {
    private Tensors() {}

    /** Makes a tensor a layer's parameter: it is owned by a model, and it learns unless it has been frozen. */
    public static void makeParameter(Tensor tensor) {
        requireLeaf("parameter", tensor);
        Leaf.makeParameter(tensor);
        Allocator.SHARED.noteModelGrows();
    }

    /** As {@link Tensor#persist}, for what lives as long as a model does, and so is not taken for garbage. */
    public static Tensor persistWithModel(Tensor tensor) {
        Handle.of(tensor.persist()).storage().setOwner(MemoryOwner.MODEL);
        return tensor;
    }

    /** Notes that a layer runs for the first time. */
    public static void noteModelRuns() {
        Allocator.SHARED.noteModelRuns();
    }

    /** Throws if a tensor is the result of an operation, whose gradient flows on and is never kept. */
    public static void requireLeaf(String operation, Tensor tensor) {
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

    /** Runs backward from {@code scale * loss}, leaving unscaled gradients. Tells whether all were finite. */
    public static boolean scaledBackward(Tensor loss, double scale) {
        return Backward.runScaled(loss, scale);
    }

    /** Tells whether a leaf's gradient is not finite, or if a pass has overflowed or failed since it was last zeroed. */
    public static boolean hasBrokenGradient(Tensor leaf) {
        Observer observer = Context.current().isInsideOperation() ? null : Observer.CURRENT.get();
        if (observer == null) {
            return Leaf.hasBrokenGradient(leaf);
        }
        observer.begin("(finite check)", "", false);
        boolean broken = Leaf.hasBrokenGradient(leaf);
        observer.end();
        return broken;
    }

    /** Tells whether some of a leaf's gradient came through autocast's f16 without a loss scale. */
    public static boolean hasUnscaledGradient(Tensor leaf) {
        return Leaf.hasUnscaledGradient(leaf);
    }

    /**
     * As {@link Tensor#linear}, for a weight that does not learn, which may be [in, out]. It is packed into panels, and a
     * row's result does not depend on the other rows.
     */
    public static Tensor linearInPanels(Tensor input, Tensor weight, boolean transposed, @Nullable Tensor bias) {
        return Linears.inPanels(input, weight, transposed, bias);
    }

    /** Tells whether every value of a floating tensor is finite. */
    public static boolean isFinite(Tensor tensor) {
        try (var _ = Scope.open()) {
            return Folds.allFinite(Handle.of(tensor).pin("isFinite"));
        }
    }

    /** Tells whether an argument stands for a Java number. */
    public static boolean isNumber(Tensor argument) {
        return Handle.of(argument).isNumber();
    }

    /** Returns an object that is the same for a tensor and its views, and that keeps no memory from being freed. */
    public static Object memoryOf(Tensor tensor) {
        return Handle.of(tensor).storage();
    }

    /** Runs code in a memory scope, from which only the results live on. */
    public static List<Tensor> inScope(Supplier<List<Tensor>> code) {
        try (Scope scope = Scope.open()) {
            return scope.passAll(code.get());
        }
    }

    /** Frees a tensor early, unless it has been taken out of this thread's innermost scope. */
    public static void freeUnlessKept(Tensor tensor) {
        Scope.freeIfOwned(tensor);
    }

    /**
     * Fills a part of a growing buffer that nobody has seen yet. Unlike after {@link Tensor#copyInPlace}, a graph that
     * holds other parts of the buffer does not count them as changed.
     */
    public static void append(Tensor room, Tensor source) {
        try (var _ = Scope.open()) {
            Copy.cast(
                    Handle.of(source).pin("append").operand(room.shape()),
                    Handle.of(room).pin("append").target());
        }
    }

    /** Tells whether this thread is inside {@link Autograd#recompute}, whose code runs twice. */
    public static boolean isRecomputing() {
        return Recomputation.isRunning();
    }

    /** Runs code in which products with weights in 4 bits do not round their inputs, and are slower. */
    public static Tensor withExactInputs(Supplier<Tensor> code) {
        try (var _ = Linears.EXACT_INPUTS.set(true)) {
            return code.get();
        }
    }
}
