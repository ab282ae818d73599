package dev.mezzo.nn;

import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.function.BiConsumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Where a layer stands in its model: its children, and the path under which it was first registered. */
@SuppressWarnings("ReferenceEquality") // A layer is known by its identity, whatever its equals says.
final class Place {
    private final Layer layer;
    private final Map<String, Layer> children = new LinkedHashMap<>();
    private final IdentityHashMap<Layer, String> childNames = new IdentityHashMap<>();

    /** Identifies the outermost model that this layer first became part of. */
    private Object tree = new Object();

    /** The path in that model; empty in a root. */
    private String path = "";

    /** Whether all that is around this layer in that model is chains, which anyone may make of a finished model. */
    private boolean onlyChained = true;

    /** Whether this layer ran as a model of its own before it became part of one. */
    private volatile boolean ranAlone;

    /** Once this layer has been replaced, finds the layer that stands in its stead. */
    private @Nullable Supplier<@Nullable Layer> successor;

    Place(Layer layer) {
        this.layer = layer;
    }

    static String joined(String prefix, String name) {
        return prefix.isEmpty() || name.isEmpty() ? prefix + name : prefix + "." + name;
    }

    /** Returns the rest of a path that lies at or under a prefix, or null. */
    static @Nullable String below(String prefix, String path) {
        if (prefix.isEmpty() || path.equals(prefix)) {
            return path.substring(prefix.length());
        }
        return path.startsWith(prefix + ".") ? path.substring(prefix.length() + 1) : null;
    }

    Map<String, Layer> children() {
        return Collections.unmodifiableMap(children);
    }

    String path() {
        return path;
    }

    void visit(String prefix, BiConsumer<String, Layer> visitor) {
        visitor.accept(prefix, layer);
        children.forEach((name, child) -> child.place.visit(joined(prefix, name), visitor));
    }

    @Nullable
    Layer find(String relative) {
        Layer found = layer;
        for (String name : relative.split("\\.", -1)) {
            found = found == null ? null : found.place.children.get(name);
        }
        return found;
    }

    void adopt(String operation, String name, Layer child) {
        child.place.visit("", (_, inner) -> {
            if (inner == layer) {
                throw new IllegalArgumentException(
                        "%s: '%s' contains this layer; a model must be a tree".formatted(operation, name));
            }
        });
        children.put(name, child);
        childNames.putIfAbsent(child, name);
        if (child.place.path.isEmpty()) {
            Object former = child.place.tree;
            // Layers that the child only borrows from another model keep their paths there.
            child.place.visit("", (_, inner) -> inner.place.moveUnder(this, name, former));
        }
    }

    private void moveUnder(Place parent, String name, Object former) {
        if (tree == former) {
            tree = parent.tree;
            path = joined(joined(parent.path, name), path);
            onlyChained &= parent.onlyChained && parent.layer instanceof Sequential;
        }
    }

    /** Puts another layer under a child's name, and returns the child. */
    Layer replace(String name, Layer replacement) {
        Layer old = Objects.requireNonNull(children.get(name));
        adopt("Layers.replace", name, replacement);
        childNames.clear();
        children.forEach((each, child) -> childNames.putIfAbsent(child, each));
        // A chain looks its layers up at each call. Any other parent has the old one in a field.
        if (!(layer instanceof Sequential)) {
            old.place.successor = () -> children.get(name);
        }
        return old;
    }

    @Nullable
    Layer successor() {
        return successor == null ? null : successor.get();
    }

    boolean hasChild(Layer child) {
        return childNames.containsKey(child);
    }

    /** Returns the path from this layer to one inside it, or null. */
    @Nullable
    String pathTo(Layer inner) {
        String name = childNames.get(inner);
        return name != null || inner.place.tree != tree ? name : below(path, inner.place.path);
    }

    /** Tells whether this layer, when nothing else runs it, counts as a whole model rather than a part of one. */
    boolean runsAsModel() {
        if (path.isEmpty() && !ranAlone) {
            ranAlone = true;
        }
        return path.isEmpty() || (!children.isEmpty() && (ranAlone || onlyChained));
    }
}
