package dev.mezzo.tensor.internal.hooks;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.Backward;
import dev.mezzo.tensor.internal.Context;
import dev.mezzo.tensor.internal.Definition;
import dev.mezzo.tensor.internal.Handle;
import dev.mezzo.tensor.internal.Leaf;
import dev.mezzo.tensor.internal.Scope;
import dev.mezzo.tensor.internal.States;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** What {@code nn} and {@code amp} may do beyond the public API. The settings are per thread. */
public final class Hooks {
    private Hooks() {}

    public static @Nullable Recaster recaster() {
        return Context.current().recaster;
    }

    public static void setRecaster(@Nullable Recaster recaster) {
        Context.current().recaster = recaster;
    }

    public static @Nullable Observer observer() {
        return Context.current().observer;
    }

    public static void setObserver(@Nullable Observer observer) {
        Context.current().observer = observer;
    }

    /** Returns the path of the layer that is running, such as "blocks.0.qkv"; empty outside any child layer. */
    public static String layer() {
        return Context.current().layer;
    }

    /** Runs code under a layer path and in a memory scope, from which only the results live on. */
    public static List<Tensor> inLayer(String path, Supplier<List<Tensor>> code) {
        Context context = Context.current();
        String outer = context.layer;
        context.layer = path;
        try (Scope scope = Scope.open()) {
            return code.get().stream().map(scope::pass).toList();
        } finally {
            context.layer = outer;
        }
    }

    /** Returns the names of all built-in operations, sorted. */
    public static Set<String> operations() {
        return Definition.builtIns().keySet();
    }

    /** Tells whether an operation is a view or an explicit cast, over which a policy has no say. */
    public static boolean isNeverRecast(String operation) {
        return isBuiltIn(operation, definition -> !definition.isRecast());
    }

    /** Tells whether an operation is a view or a copy, and so computes nothing. */
    public static boolean isView(String operation) {
        return isBuiltIn(operation, Definition::isView);
    }

    public static boolean isInPlace(String operation) {
        return isBuiltIn(operation, Definition::isInPlace);
    }

    private static boolean isBuiltIn(String operation, Predicate<Definition> kind) {
        Definition definition = Definition.builtIns().get(operation);
        return definition != null && kind.test(definition);
    }

    /** Tells whether an argument stands for a Java number. */
    public static boolean isNumber(Tensor argument) {
        return Handle.of(argument).isNumber();
    }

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

    /** Copies named tensors, or throws with every mismatch listed and copies none. */
    public static void copyState(Map<String, Tensor> from, Map<String, Tensor> to) {
        States.copy(from, to);
    }
}
