package dev.mezzo.nn;

import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.hooks.Recomputing;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
import java.util.function.Predicate;

/** Works on a model from outside: walks its layers, replaces one, or hooks into the calls of one. */
public final class Layers {
    private Layers() {}

    /** Code that runs around each call of a layer, inside that layer's memory scope. */
    @FunctionalInterface
    public interface Hook {
        /**
         * Returns the results of a call, which {@code layer} computes from inputs. Either may be changed on the way. Call
         * {@link Tensor#persist} on a tensor that is wanted later. A method that runs without naming its inputs shows none.
         */
        List<Tensor> around(List<Tensor> inputs, Function<List<Tensor>, List<Tensor>> layer);
    }

    /** A hook's place on a layer. */
    public static final class Attachment implements AutoCloseable {
        private final Layer layer;
        private final Hook hook;

        private Attachment(Layer layer, Hook hook) {
            this.layer = layer;
            // An object of its own, so that closing one of two attachments of a hook leaves the other.
            this.hook = (inputs, inner) -> hook.around(inputs, inner);
            layer.hooks.add(this.hook);
        }

        /** Takes the hook off again. Closing again does nothing. */
        @Override
        public void close() {
            layer.hooks.remove(hook);
        }
    }

    /** Returns a layer's own children by name, like PyTorch's {@code named_children}. */
    public static Map<String, Layer> children(Layer layer) {
        return new LinkedHashMap<>(layer.place.children());
    }

    /** Returns a model, under the empty path, and every layer in it by path, like PyTorch's {@code named_modules}. */
    public static Map<String, Layer> all(Layer model) {
        Map<String, Layer> all = new LinkedHashMap<>();
        model.place.visit("", all::put);
        return all;
    }

    /**
     * Puts another layer at a path such as "blocks.0.qkv", in its parent's training mode, and returns the layer that was
     * there. A field that still holds the old layer leads to the new one: the old one's {@link Layer#forward} now runs
     * the replacement, unless the replacement itself calls it. Make optimizers afterwards, and let no thread run the model
     * meanwhile.
     */
    public static Layer replace(Layer model, String path, Layer replacement) {
        int dot = path.lastIndexOf('.');
        Layer parent = dot < 0 ? model : model.place.find(path.substring(0, dot));
        if (parent == null || model.place.find(path) == null) {
            throw new IllegalArgumentException(
                    "Layers.replace: the model has no layer '%s'; use a path from Layers.all".formatted(path));
        }
        Layer old = parent.place.replace(path.substring(dot + 1), replacement);
        if (parent.isTraining()) {
            replacement.train();
        } else {
            replacement.eval();
        }
        return old;
    }

    /** Runs a hook around every call of a layer, on any thread, until the result is closed. A later hook goes around an earlier one. */
    public static Attachment hook(Layer layer, Hook hook) {
        return new Attachment(layer, Objects.requireNonNull(hook, "Layers.hook: the hook is null"));
    }

    /**
     * Stores in 8 or 4 bits the weight of each linear layer and embedding whose {@linkplain #all path} is chosen, and frees
     * the wide one. Those weights are then no longer parameters. Narrow a model before you add adapters or make an optimizer,
     * and let no thread run it meanwhile.
     */
    public static void narrow(Layer model, ScaledFormat format, Predicate<String> chosen) {
        new Narrower(model, format).narrow(chosen);
    }

    /**
     * Until the result is closed, a layer holds only its inputs for backward, and runs again there to work out the rest.
     * Results and gradients keep their bits. The second run draws the same random numbers, has the same autocast, and
     * changes no buffer again. Any other Java code in the layer, and in hooks that it has already, runs twice.
     */
    public static Attachment recompute(Layer layer) {
        return hook(layer, (inputs, inner) -> Recomputing.run(Frame.inThisCall(() -> inner.apply(inputs))));
    }
}
