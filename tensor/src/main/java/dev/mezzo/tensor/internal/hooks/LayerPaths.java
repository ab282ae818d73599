package dev.mezzo.tensor.internal.hooks;

import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.handle.Context;
import dev.mezzo.tensor.internal.handle.Scope;
import java.util.List;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;

/** Which layer this thread is running. */
public final class LayerPaths {
    private LayerPaths() {}

    /** Returns the path of the layer that is running, such as "blocks.0.qkv"; empty outside any child layer. */
    public static String current() {
        return Context.current().layer;
    }

    /** Runs code under a layer path and in a memory scope, from which only the results live on. */
    public static List<Tensor> runIn(String path, Supplier<List<Tensor>> code) {
        Context context = Context.current();
        String outer = context.layer;
        context.layer = path;
        try (Scope scope = Scope.open()) {
            return code.get().stream().map(scope::pass).toList();
        } finally {
            context.layer = outer;
        }
    }

    /** As {@link #runIn(String, Supplier)}, for a layer whose parts a policy may name in more than one way. */
    public static List<Tensor> runIn(String path, UnaryOperator<String> spelling, Supplier<List<Tensor>> code) {
        Context context = Context.current();
        UnaryOperator<String> outer = context.spelling;
        context.spelling = spelling;
        try {
            return runIn(path, code);
        } finally {
            context.spelling = outer;
        }
    }

    /** Returns a path that a policy names as {@link #current} would spell it. */
    public static String spelled(String path) {
        return Context.current().spelling.apply(path);
    }

    /** Frees what one child of a layer passed to the next, unless that one kept it. */
    public static void freeUnlessKept(Tensor tensor) {
        Scope.freeIfOwned(tensor);
    }
}
