package dev.mezzo.nn;

import dev.mezzo.core.DType;
import dev.mezzo.nn.internal.LayerNode;
import dev.mezzo.nn.internal.LocatedErrors;
import dev.mezzo.nn.internal.RunningLayer;
import dev.mezzo.tensor.ScaledTensor;
import dev.mezzo.tensor.Stateful;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.LayerCall;
import dev.mezzo.tensor.spi.Tensors;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A part of a model, like PyTorch's {@code Module}. A subclass registers its parameters, buffers and children by name,
 * and overrides {@link #compute}; callers use {@link #forward}. Many threads may run one layer at once.
 * {@link Layers} walks a model, replaces its parts and hooks into their calls. If an operation refuses a shape, an option or an
 * index while layers run, its message ends with the class and the path of the innermost.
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
    private final Map<String, Tensor> parameters = new LinkedHashMap<>();
    private final Map<String, Buffer> buffers = new LinkedHashMap<>();

    /** The codes and scales of a scaled weight, which are saved, and never learned or cast. */
    private final Map<String, Tensor> scaledParts = new LinkedHashMap<>();

    final Map<String, Layer> children = new LinkedHashMap<>();

    @SuppressWarnings("this-escape") // A new node only stores the reference.
    final LayerNode node = new LayerNode(this, this instanceof Sequential);

    /** Once this layer has been replaced, finds the layer that stands in its stead. */
    @Nullable
    Supplier<@Nullable Layer> successor;

    final List<Layers.Hook> hooks = new CopyOnWriteArrayList<>();
    volatile boolean training = true;
    private volatile boolean hasRun;

    /** How a buffer differs from the usual, which is saved and is cast with its layer. */
    public enum BufferOption {
        /** It is no part of the {@link Layer#state}, like a buffer with PyTorch's {@code persistent=False}. */
        UNSAVED,
        /** {@link Layer#to} leaves it in f32 at least, as running totals and positions need. */
        WIDE
    }

    private record Buffer(Tensor tensor, boolean saved, boolean wide) {}

    /** Starts with nothing registered, in training mode. */
    protected Layer() {}

    /** Works out the result. Its temporaries are freed for it. */
    protected abstract Tensor compute(Tensor input);

    /** Runs this layer. The result belongs to the caller's memory scope, and nothing else that it made remains. */
    public final Tensor forward(Tensor input) {
        Layer replacement = replacement();
        return replacement != null
                ? replacement.forward(input)
                : runMany(List.of(input), inputs -> List.of(compute(inputs.getFirst())))
                        .getFirst();
    }

    /** Gives a method with other inputs what {@link #forward} has: its own memory scope, and this layer's name in traces. */
    public final Tensor run(Supplier<Tensor> code) {
        return runMany(() -> List.of(code.get())).getFirst();
    }

    /** As {@link #run}, with several results. */
    public final List<Tensor> runMany(Supplier<List<Tensor>> code) {
        return runMany(List.of(), _ -> code.get());
    }

    /** As {@link #runMany(Supplier)}, with inputs that this layer's {@linkplain Layers#hook hooks} see and may change. */
    public final List<Tensor> runMany(List<Tensor> inputs, Function<List<Tensor>, List<Tensor>> code) {
        RunningLayer caller = RunningLayer.current();
        // A layer that calls another of its own methods is still in the same call.
        if (caller != null && caller.node() == node) {
            return Tensors.inScope(() -> code.apply(inputs));
        }
        if (replacement() != null) {
            throw new IllegalStateException(
                    ("%s: this layer was replaced, and is called through a method of its own, which the"
                                    + " replacement does not have; replace the layers inside it instead")
                            .formatted(getClass().getSimpleName()));
        }
        if (!hasRun) {
            hasRun = true;
            Tensors.noteModelRuns();
        }
        RunningLayer call = RunningLayer.of(this, node, caller);
        return hooks.isEmpty()
                ? runAs(call, code, inputs)
                : runAs(call.forHooks(), hooked(given -> runAs(call, code, given)), inputs);
    }

    private static List<Tensor> runAs(
            RunningLayer call, Function<List<Tensor>, List<Tensor>> code, List<Tensor> inputs) {
        try (var _ = LayerCall.CURRENT.set(call)) {
            return Tensors.inScope(() -> code.apply(inputs));
        } catch (IllegalArgumentException | IndexOutOfBoundsException refusal) {
            throw LocatedErrors.locate(refusal, call);
        }
    }

    private Function<List<Tensor>, List<Tensor>> hooked(Function<List<Tensor>, List<Tensor>> code) {
        Function<List<Tensor>, List<Tensor>> outermost = code;
        for (Layers.Hook hook : hooks) {
            Function<List<Tensor>, List<Tensor>> inner = outermost;
            outermost = inputs -> hook.around(inputs, changed -> {
                if (changed.size() != inputs.size()) {
                    throw new IllegalArgumentException(
                            "%s: a hook passed on %d inputs in place of %d; pass one for each"
                                    .formatted(getClass().getSimpleName(), changed.size(), inputs.size()));
                }
                return inner.apply(changed);
            });
        }
        return outermost;
    }

    /** Returns the layer that a call of this one is meant for, unless the replacement itself or another parent calls it. */
    private @Nullable Layer replacement() {
        Layer next = successor == null ? null : successor.get();
        if (next == null || next.node == node) {
            return null;
        }
        RunningLayer caller = RunningLayer.current();
        for (RunningLayer call = caller; call != null; call = call.caller()) {
            if (call.node() == next.node) {
                return null;
            }
        }
        return caller != null && caller.layer().children.values().stream().anyMatch(child -> child.node == node)
                ? null
                : next;
    }

    /**
     * Registers a tensor to be learned, takes it out of every scope, and returns it. It requires a gradient from now
     * on, unless it has been frozen. One tensor may have two names.
     */
    protected final Tensor parameter(String name, Tensor initial) {
        requireUnused(name);
        Tensors.makeParameter(initial);
        parameters.put(name, initial);
        node.own(initial);
        return initial;
    }

    /** Registers a tensor that is saved but not learned, takes it out of every scope, and returns it. */
    protected final Tensor buffer(String name, Tensor initial, BufferOption... options) {
        requireUnused(name);
        List<BufferOption> chosen = List.of(options);
        buffers.put(
                name,
                new Buffer(
                        Tensors.persistWithModel(initial),
                        !chosen.contains(BufferOption.UNSAVED),
                        chosen.contains(BufferOption.WIDE)));
        return initial;
    }

    /** Registers a layer inside this one, and returns it. */
    protected final <L extends Layer> L child(String name, L layer) {
        requireUnused(name);
        node.put("child", name, layer.node);
        children.put(name, layer);
        return layer;
    }

    /** Registers a scaled tensor in place of the parameter "weight", under the names that Hugging Face's models use. */
    final void holdScaled(ScaledTensor weight) {
        parameters.remove("weight");
        scaledParts.put(weight.codes().dtype() == DType.U8 ? "weight_packed" : "weight", weight.codes());
        scaledParts.put("weight_scale", weight.scales());
        scaledParts.values().forEach(Tensors::persistWithModel);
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

    final void visit(String path, BiConsumer<String, Layer> visitor) {
        visitor.accept(path, this);
        children.forEach((name, child) -> child.visit(LayerNode.joined(path, name), visitor));
    }

    private Map<String, Tensor> collect(List<Function<Layer, Map<String, Tensor>>> kinds) {
        Map<String, Tensor> all = new LinkedHashMap<>();
        visit(
                "",
                (prefix, layer) -> kinds.forEach(kind ->
                        kind.apply(layer).forEach((name, tensor) -> all.put(LayerNode.joined(prefix, name), tensor))));
        return all;
    }

    private Map<String, Tensor> parametersAndBuffers(Predicate<Buffer> chosen) {
        return collect(List.of(layer -> layer.parameters, layer -> layer.ownBuffers(chosen)));
    }

    /** Returns the tensors of this layer itself, without its children's. */
    final Map<String, Tensor> ownTensors() {
        Map<String, Tensor> own = new LinkedHashMap<>(scaledParts);
        own.putAll(parameters);
        own.putAll(ownBuffers(_ -> true));
        return own;
    }

    private Map<String, Tensor> ownBuffers(Predicate<Buffer> chosen) {
        Map<String, Tensor> found = new LinkedHashMap<>();
        buffers.forEach((name, buffer) -> {
            if (chosen.test(buffer)) {
                found.put(name, buffer.tensor);
            }
        });
        return found;
    }

    /** Returns the parameters themselves, the children's included, under dotted names such as "blocks.0.qkv.weight". */
    public final Map<String, Tensor> namedParameters() {
        return collect(List.of(layer -> layer.parameters));
    }

    /** Returns the parameters themselves, each once. */
    public final List<Tensor> parameters() {
        return namedParameters().values().stream().distinct().toList();
    }

    /** Returns the buffers themselves, saved or not, under dotted names such as "norm.running_mean". */
    public final Map<String, Tensor> namedBuffers() {
        return collect(List.of(layer -> layer.ownBuffers(_ -> true)));
    }

    /** Returns views of the parameters and buffers, named as in PyTorch's {@code state_dict}. Tied names share one. */
    @Override
    public final Map<String, Tensor> state() {
        Map<String, Tensor> state = collect(List.of(
                layer -> layer.scaledParts, layer -> layer.parameters, layer -> layer.ownBuffers(Buffer::saved)));
        IdentityHashMap<Tensor, Tensor> views = new IdentityHashMap<>();
        state.replaceAll((_, tensor) -> views.computeIfAbsent(tensor, Tensor::detach));
        return state;
    }

    /** Tells whether this layer is in training mode, which dropout and batch norm go by. */
    public final boolean isTraining() {
        RunningLayer call = training ? RunningLayer.current() : null;
        RunningLayer parent = call != null && call.node() == node && call.isUnregistered() ? call.caller() : null;
        if (parent != null && !parent.layer().training) {
            throw new IllegalStateException(
                    "%s is in evaluation mode, and runs a %s that it has not registered, which is still in training mode; pass it to child(name, layer)"
                            .formatted(parent.describe(), getClass().getSimpleName()));
        }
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

    /** Casts the floating parameters and buffers where they stand, and drops their gradients. Running statistics stay in f32 at least, and what has 8 bits or fewer stays as it is.  */
    public final void to(DType dtype) {
        if (!dtype.isFloating() || dtype.byteSize() == 1) {
            throw new IllegalArgumentException("to: a layer cannot be %s; use F64, F32, F16 or BF16".formatted(dtype));
        }
        convert(parametersAndBuffers(buffer -> !buffer.wide), dtype);
        convert(collect(List.of(layer -> layer.ownBuffers(Buffer::wide))), dtype == DType.F64 ? dtype : DType.F32);
    }

    private static void convert(Map<String, Tensor> tensors, DType dtype) {
        tensors.values().stream()
                .filter(tensor -> tensor.dtype().isFloating()
                        && tensor.dtype() != dtype
                        && tensor.dtype().byteSize() > 1)
                .forEach(tensor -> Tensors.convert(tensor, dtype));
    }

    /** Frees the parameters, their gradients and the buffers now. */
    public final void free() {
        parametersAndBuffers(_ -> true).values().forEach(Tensor::free);
        collect(List.of(layer -> layer.scaledParts)).values().forEach(Tensor::free);
    }

    /** Returns this layer and those inside it as a tree, with the dtypes and shapes of their tensors and their parameter counts. */
    @Override
    public String toString() {
        return LayerTree.format(this);
    }
}
