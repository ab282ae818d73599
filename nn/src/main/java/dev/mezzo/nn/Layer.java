package dev.mezzo.nn;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.Stateful;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.hooks.LayerPaths;
import dev.mezzo.tensor.internal.hooks.Leaves;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.function.Supplier;

/**
 * A part of a model, like PyTorch's {@code Module}. A subclass registers its parameters, buffers and children by name,
 * and overrides {@link #compute}; callers use {@link #forward}. Many threads may run one layer at once.
 *
 * {@snippet :
 * final class Residual extends Layer {
 *     private final Layer linear;
 *
 *     Residual(long width, Generator random) {
 *         linear = child("linear", new Linear(width, width, random));
 *     }
 *
 *     protected Tensor compute(Tensor x) {
 *         return x.add(linear.forward(x).gelu());
 *     }
 * }
 * }
 */
public abstract class Layer implements Stateful {
    private static final ScopedValue<Layer> RUNNING = ScopedValue.newInstance();

    private final Map<String, Tensor> parameters = new LinkedHashMap<>();
    private final Map<String, Tensor> buffers = new LinkedHashMap<>();
    private final Map<String, Layer> children = new LinkedHashMap<>();
    private final IdentityHashMap<Layer, String> childNames = new IdentityHashMap<>();
    private volatile boolean training = true;

    /** Where this layer was first registered, for when something other than a parent runs it; empty in a root. */
    private String firstPath = "";

    /** Starts with nothing registered, in training mode. */
    protected Layer() {}

    /** Works out the result. Its temporaries are freed for it. */
    protected abstract Tensor compute(Tensor input);

    /** Runs this layer. The result belongs to the caller's memory scope, and nothing else that it made remains. */
    public final Tensor forward(Tensor input) {
        return run(() -> compute(input));
    }

    /** Gives a method with other inputs what {@link #forward} has: its own memory scope, and this layer's name in traces. */
    public final Tensor run(Supplier<Tensor> code) {
        return runMany(() -> List.of(code.get())).getFirst();
    }

    /** As {@link #run}, with several results. */
    public final List<Tensor> runMany(Supplier<List<Tensor>> code) {
        return LayerPaths.runIn(
                currentPath(), () -> ScopedValue.where(RUNNING, this).call(code::get));
    }

    /** A layer that serves in several places, or moved to another model, goes by the name that its caller gave it. */
    private String currentPath() {
        Layer caller = RUNNING.isBound() ? RUNNING.get() : null;
        String name = caller == null ? null : caller.childNames.get(this);
        if (name != null) {
            return joined(LayerPaths.current(), name);
        }
        return firstPath.isEmpty() || equals(caller) ? LayerPaths.current() : firstPath;
    }

    /**
     * Registers a tensor to be learned: makes it require a gradient, even if it was frozen, takes it out of every scope,
     * and returns it. One tensor may have two names.
     */
    protected final Tensor parameter(String name, Tensor initial) {
        requireUnused(name);
        Leaves.requireLearnable("parameter", initial);
        parameters.put(name, initial.requiresGrad(true).persist());
        return initial;
    }

    /** Registers a tensor that is saved but not learned, takes it out of every scope, and returns it. */
    protected final Tensor buffer(String name, Tensor initial) {
        requireUnused(name);
        buffers.put(name, initial.persist());
        return initial;
    }

    /** Registers a layer inside this one, and returns it. */
    protected final <L extends Layer> L child(String name, L layer) {
        requireUnused(name);
        Layer child = layer;
        child.visit("", (_, inner) -> {
            if (equals(inner)) {
                throw new IllegalArgumentException(
                        "child: '%s' contains this layer; a model must be a tree".formatted(name));
            }
        });
        children.put(name, child);
        childNames.putIfAbsent(child, name);
        if (child.firstPath.isEmpty()) {
            child.visit(joined(firstPath, name), (full, inner) -> inner.firstPath = full);
        }
        return layer;
    }

    private void requireUnused(String name) {
        if (name.isEmpty()
                || name.contains(".")
                || parameters.containsKey(name)
                || buffers.containsKey(name)
                || children.containsKey(name)) {
            throw new IllegalArgumentException("%s: the name '%s' is empty, has a dot or is taken; choose another"
                    .formatted(getClass().getSimpleName(), name));
        }
    }

    private static String joined(String prefix, String name) {
        return prefix.isEmpty() ? name : prefix + "." + name;
    }

    private void visit(String prefix, BiConsumer<String, Layer> visitor) {
        visitor.accept(prefix, this);
        children.forEach((name, child) -> child.visit(joined(prefix, name), visitor));
    }

    private Map<String, Tensor> collect(List<Function<Layer, Map<String, Tensor>>> kinds) {
        Map<String, Tensor> all = new LinkedHashMap<>();
        visit(
                "",
                (prefix, layer) -> kinds.forEach(kind ->
                        kind.apply(layer).forEach((name, tensor) -> all.put(joined(prefix, name), tensor))));
        return all;
    }

    private Map<String, Tensor> registered() {
        return collect(List.of(layer -> layer.parameters, layer -> layer.buffers));
    }

    /** Returns the parameters themselves, the children's included, under dotted names such as "blocks.0.qkv.weight". */
    public final Map<String, Tensor> namedParameters() {
        return collect(List.of(layer -> layer.parameters));
    }

    /** Returns the parameters themselves, each once. */
    public final List<Tensor> parameters() {
        return namedParameters().values().stream().distinct().toList();
    }

    /** Returns views of the parameters and buffers, named as in PyTorch's {@code state_dict}. Tied names share one. */
    @Override
    public final Map<String, Tensor> state() {
        Map<String, Tensor> state = registered();
        IdentityHashMap<Tensor, Tensor> views = new IdentityHashMap<>();
        state.replaceAll((_, tensor) -> views.computeIfAbsent(tensor, Tensor::detach));
        return state;
    }

    /** Tells whether this layer is in training mode, which dropout and batch norm go by. */
    public final boolean isTraining() {
        return training;
    }

    /** Puts this layer and its children in training mode. */
    public final void train() {
        visit("", (_, layer) -> layer.training = true);
    }

    /** Puts this layer and its children in evaluation mode. */
    public final void eval() {
        visit("", (_, layer) -> layer.training = false);
    }

    /** Freezes the parameters, so that optimizers pass over them, or thaws them. */
    public final void requiresGrad(boolean required) {
        parameters().forEach(parameter -> parameter.requiresGrad(required));
    }

    /** Casts the floating parameters and buffers where they stand, and drops their gradients. Make optimizers afterwards. */
    public final void to(DType dtype) {
        if (!dtype.isFloating() || dtype.byteSize() == 1) {
            throw new IllegalArgumentException("to: a layer cannot be %s; use F64, F32, F16 or BF16".formatted(dtype));
        }
        registered().values().stream()
                .filter(tensor -> tensor.dtype().isFloating() && tensor.dtype() != dtype)
                .forEach(tensor -> Leaves.convert(tensor, dtype));
    }

    /** Frees the parameters, their gradients and the buffers now. */
    public final void free() {
        registered().values().forEach(Tensor::free);
    }
}
