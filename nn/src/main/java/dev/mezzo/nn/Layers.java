package dev.mezzo.nn;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.ScaledTensor;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.Tensors;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Collectors;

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
        return new LinkedHashMap<>(layer.children);
    }

    /** Returns a model, under the empty path, and every layer in it by path, like PyTorch's {@code named_modules}. */
    public static Map<String, Layer> all(Layer model) {
        Map<String, Layer> all = new LinkedHashMap<>();
        model.visit("", all::put);
        return all;
    }

    /**
     * Puts another layer at a path such as "blocks.0.qkv", in its parent's training mode, and returns the layer that was
     * there. A field that still holds the old layer leads to the new one: the old one's {@link Layer#forward} now runs
     * the replacement, unless the replacement itself calls it. No other thread may run the model meanwhile.
     */
    public static Layer replace(Layer model, String path, Layer replacement) {
        Map<String, Layer> all = all(model);
        int dot = path.lastIndexOf('.');
        Layer parent = all.get(path.substring(0, Math.max(dot, 0)));
        Layer old = all.get(path);
        if (parent == null || old == null || path.isEmpty()) {
            throw new IllegalArgumentException(
                    "Layers.replace: the model has no layer '%s'; use a path from Layers.all".formatted(path));
        }
        String name = path.substring(dot + 1);
        parent.node.put("Layers.replace", name, replacement.node);
        parent.children.put(name, replacement);
        // A chain looks its layers up at each call. Any other parent has the old one in a field.
        if (!(parent instanceof Sequential)) {
            old.successor = () -> parent.children.get(name);
        }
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
     * the wide one. Those weights are then no longer parameters. No other thread may run the model meanwhile.
     */
    public static void narrow(Layer model, ScaledFormat format, Predicate<String> chosen) {
        narrow(model, format, chosen, Calibration.NONE);
    }

    /** As {@link #narrow(Layer, ScaledFormat, Predicate)}, with the codes that suit some sample inputs best. */
    public static void narrow(Layer model, ScaledFormat format, Predicate<String> chosen, Calibration calibration) {
        narrow(model, path -> Optional.of(format).filter(_ -> chosen.test(path)), calibration);
    }

    /** As {@link #narrow(Layer, ScaledFormat, Predicate, Calibration)}, with a format or none for each path. */
    public static void narrow(Layer model, Function<String, Optional<ScaledFormat>> chosen, Calibration calibration) {
        Map<String, NarrowableLayer> targets = narrowable(model);
        Map<NarrowableLayer, ScaledFormat> formats = new LinkedHashMap<>();
        targets.values().removeIf(layer -> layer.scaledWeight() != null);
        targets.forEach((path, layer) -> chosen.apply(path).ifPresent(format -> formats.putIfAbsent(layer, format)));
        targets.values().retainAll(formats.keySet());
        if (targets.isEmpty()) {
            throw new IllegalArgumentException(
                    "Layers.narrow: no linear layer or embedding with a wide weight was chosen; choose among the paths of Layers.all");
        }
        Map<Tensor, List<NarrowableLayer>> byWeight = new LinkedHashMap<>();
        targets.forEach((path, layer) -> {
            if (layer.weight().dtype() == DType.F64 || !Tensors.isFinite(layer.weight())) {
                throw new IllegalArgumentException(
                        "Layers.narrow: the weight of '%s' is F64 or not finite; cast the model to F32, or leave that layer out"
                                .formatted(path));
            }
            byWeight.computeIfAbsent(layer.weight(), _ -> new ArrayList<>()).add(layer);
        });
        Map<Tensor, Long> names = model.namedParameters().values().stream()
                .collect(Collectors.groupingBy(weight -> weight, Collectors.counting()));
        // The samples must see the whole model wide. Without them, it goes a weight at a time, and so takes little more
        // memory.
        Map<NarrowableLayer, ScaledTensor> calibrated =
                calibration.equals(Calibration.NONE) ? Map.of() : calibration.narrowed(model, formats);
        byWeight.forEach((wide, layers) -> {
            Map<NarrowableLayer, ScaledFormat> own = new LinkedHashMap<>();
            layers.forEach(layer -> own.put(layer, formats.get(layer)));
            Map<NarrowableLayer, ScaledTensor> narrowed =
                    calibrated.isEmpty() ? calibration.narrowed(model, own) : calibrated;
            own.keySet().forEach(layer -> layer.narrowTo(Objects.requireNonNull(narrowed.get(layer))));
            if (names.getOrDefault(wide, 0L) == layers.size()) {
                wide.free();
            }
        });
    }

    /** Returns the linear layers and embeddings of a model, by path. */
    public static Map<String, NarrowableLayer> narrowable(Layer model) {
        Map<String, NarrowableLayer> found = new LinkedHashMap<>();
        model.visit("", (path, layer) -> {
            if (layer instanceof NarrowableLayer narrowable) {
                found.put(path, narrowable);
            }
        });
        return found;
    }

    /**
     * Until the result is closed, a layer holds only its inputs for backward, and runs again there to work out the rest.
     * Results and gradients keep their bits. The second run draws the same random numbers, has the same autocast, and
     * changes no buffer again. Any other Java code in the layer, and in hooks that it has already, runs twice.
     */
    public static Attachment recompute(Layer layer) {
        return hook(layer, (inputs, inner) -> Autograd.recompute(() -> inner.apply(inputs)));
    }
}
