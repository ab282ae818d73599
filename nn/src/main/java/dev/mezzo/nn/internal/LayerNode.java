package dev.mezzo.nn.internal;

import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Sequential;
import dev.mezzo.tensor.Tensor;
import java.lang.ref.WeakReference;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BiConsumer;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * A layer's place in the tree of a model. It does not keep the layer reachable, so that a part which is still in use does
 * not hold the weights of a model that has been dropped.
 */
public final class LayerNode {
    /** Counts the changes to all trees, which outdate what has been worked out from them. */
    private static final AtomicLong CHANGES = new AtomicLong();

    /** The layer with which each parameter was first registered. */
    private static final Map<Tensor, LayerNode> OWNERS = Collections.synchronizedMap(new WeakHashMap<>());

    private final WeakReference<Layer> layer;
    private final boolean sequential;
    private final Map<String, LayerNode> children = new LinkedHashMap<>();

    /** The first parent. A layer may serve in other models too. */
    private volatile @Nullable LayerNode parent;

    private volatile @Nullable Paths paths;

    /** The paths of the layers in one tree, and the layers that each pattern accepts. */
    private record Paths(
            long changes,
            Map<String, LayerNode> nodes,
            Map<LayerNode, String> firstPaths,
            Map<Predicate<String>, Set<LayerNode>> accepted) {}

    public LayerNode(Layer layer, boolean sequential) {
        this.layer = new WeakReference<>(layer);
        this.sequential = sequential;
    }

    public static long changes() {
        return CHANGES.get();
    }

    public static String joined(String prefix, String name) {
        return prefix.isEmpty() || name.isEmpty() ? prefix + name : prefix + "." + name;
    }

    public void own(Tensor parameter) {
        OWNERS.putIfAbsent(parameter, this);
    }

    static @Nullable LayerNode ownerOf(Tensor parameter) {
        return OWNERS.get(parameter);
    }

    /** Returns the outermost layer that holds a parameter, or null. */
    public static @Nullable Layer modelOf(Tensor parameter) {
        Layer model = null;
        for (LayerNode node = ownerOf(parameter); node != null; node = node.parent) {
            Layer alive = node.layer.get();
            model = alive == null ? model : alive;
        }
        return model;
    }

    /** Adds a child, or replaces the one of that name. */
    public void put(String operation, String name, LayerNode child) {
        child.visit("", (_, inner) -> {
            if (inner == this) {
                throw new IllegalArgumentException(
                        "%s: '%s' contains this layer; a model must be a tree".formatted(operation, name));
            }
        });
        LayerNode old = children.put(name, child);
        if (old != null && old.parent == this && !children.containsValue(old)) {
            old.parent = null;
            child.visit("", (_, inner) -> inner.children.values().forEach(inner::adoptIfOrphan));
        }
        adoptIfOrphan(child);
        CHANGES.incrementAndGet();
    }

    private void adoptIfOrphan(LayerNode child) {
        if (child.parent == null) {
            child.parent = this;
        }
    }

    private void visit(String path, BiConsumer<String, LayerNode> visitor) {
        visitor.accept(path, this);
        children.forEach((name, child) -> child.visit(joined(path, name), visitor));
    }

    boolean hasChildren() {
        return !children.isEmpty();
    }

    @Nullable
    LayerNode parent() {
        return parent;
    }

    /**
     * Returns the model when this is the outermost layer that runs. A layer around it may have called it from a method of
     * its own, and a {@link Sequential} cannot have.
     */
    LayerNode model() {
        LayerNode model = this;
        for (LayerNode node = parent; node != null; node = node.parent) {
            model = node.sequential ? model : node;
        }
        return model;
    }

    /** Returns the first path of a layer in this one, or null. */
    @Nullable
    String pathOf(LayerNode inner) {
        return paths().firstPaths.get(inner);
    }

    /** Returns the layers in this one of which a pattern accepts some path. */
    Set<LayerNode> accepted(Predicate<String> pattern) {
        Paths known = paths();
        return known.accepted.computeIfAbsent(
                pattern,
                _ -> known.nodes.entrySet().stream()
                        .filter(node -> pattern.test(node.getKey()))
                        .map(Map.Entry::getValue)
                        .collect(Collectors.toSet()));
    }

    private Paths paths() {
        Paths known = paths;
        if (known == null || known.changes != changes()) {
            Paths fresh = new Paths(changes(), new HashMap<>(), new HashMap<>(), new ConcurrentHashMap<>());
            visit("", (path, node) -> {
                fresh.nodes.put(path, node);
                fresh.firstPaths.putIfAbsent(node, path);
            });
            known = fresh;
            paths = fresh;
        }
        return known;
    }
}
