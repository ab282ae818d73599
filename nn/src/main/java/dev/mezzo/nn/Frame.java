package dev.mezzo.nn;

import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.hooks.LayerPaths;
import java.util.List;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** A call of a layer that is under way on this thread, inside the {@code outer} one. */
@SuppressWarnings("ReferenceEquality") // A layer is known by its identity, whatever its equals says.
record Frame(Layer layer, String path, @Nullable Frame outer) {
    private static final ScopedValue<Frame> RUNNING = ScopedValue.newInstance();

    private static @Nullable Frame innermost() {
        return RUNNING.isBound() ? RUNNING.get() : null;
    }

    /** Runs code as a call of a layer: under its path, in its own memory scope, and through its hooks. */
    static List<Tensor> run(Layer layer, List<Tensor> inputs, Function<List<Tensor>, List<Tensor>> code) {
        Frame caller = innermost();
        // A layer that calls another of its own methods is still in the same call.
        boolean again = caller != null && caller.layer == layer;
        if (!again && replacementOf(layer) != null) {
            throw new IllegalStateException(
                    ("%s: this layer was replaced, and is called through a method of its own, which the"
                                    + " replacement does not have; replace the layers inside it instead")
                            .formatted(layer.getClass().getSimpleName()));
        }
        Frame frame = new Frame(layer, pathOf(layer, caller), caller);
        Function<List<Tensor>, List<Tensor>> hooked = again ? code : hooked(layer, code);
        Supplier<List<Tensor>> call = () -> ScopedValue.where(RUNNING, frame).call(() -> hooked.apply(inputs));
        return caller == null ? LayerPaths.runIn(frame.path, frame::spell, call) : LayerPaths.runIn(frame.path, call);
    }

    /** Returns code that runs as a part of the innermost call, even when that has ended. */
    static Supplier<List<Tensor>> inThisCall(Supplier<List<Tensor>> code) {
        Frame frame = RUNNING.get();
        return () -> ScopedValue.where(RUNNING, frame).call(code::get);
    }

    private static Function<List<Tensor>, List<Tensor>> hooked(Layer layer, Function<List<Tensor>, List<Tensor>> code) {
        Function<List<Tensor>, List<Tensor>> outermost = code;
        for (Layers.Hook hook : layer.hooks) {
            Function<List<Tensor>, List<Tensor>> inner = outermost;
            outermost = inputs -> hook.around(inputs, changed -> {
                if (changed.size() != inputs.size()) {
                    throw new IllegalArgumentException(
                            "%s: a hook passed on %d inputs in place of %d; pass one for each"
                                    .formatted(layer.getClass().getSimpleName(), changed.size(), inputs.size()));
                }
                return inner.apply(changed);
            });
        }
        return outermost;
    }

    /** A layer goes by its name in the nearest running layer that holds it, since it may serve in several models. */
    private static String pathOf(Layer layer, @Nullable Frame caller) {
        if (caller == null) {
            return layer.place.runsAsModel() ? "" : layer.place.path();
        }
        for (Frame frame = caller; frame != null; frame = frame.outer) {
            String relative = frame.layer.place.pathTo(layer);
            if (relative != null) {
                return Place.joined(frame.path, relative);
            }
        }
        return layer.place.path().isEmpty() ? caller.path : layer.place.path();
    }

    /** The parts of a layer that is run alone may be named from that layer, or from the model that it is in. */
    private String spell(String named) {
        String registered = layer.place.path();
        if (registered.isEmpty()) {
            return named;
        }
        String inside = Place.below(registered, named);
        if (layer.place.find(named) != null && (path.isEmpty() || inside == null)) {
            return Place.joined(path, named);
        }
        return inside != null ? Place.joined(path, inside) : Place.below(named, registered) != null ? path : named;
    }

    /** Returns the layer that a call of a replaced one is meant for; null if it is called by its replacement or another parent. */
    static @Nullable Layer replacementOf(Layer layer) {
        Layer successor = layer.place.successor();
        if (successor == null || successor == layer) {
            return null;
        }
        Frame caller = innermost();
        for (Frame frame = caller; frame != null; frame = frame.outer) {
            if (frame.layer == successor) {
                return null;
            }
        }
        return caller != null && caller.layer.place.hasChild(layer) ? null : successor;
    }
}
