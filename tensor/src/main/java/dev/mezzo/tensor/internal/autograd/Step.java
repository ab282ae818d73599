package dev.mezzo.tensor.internal.autograd;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Storage;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.fusion.Pointwise;
import dev.mezzo.tensor.internal.handle.Context;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.HandleListener;
import dev.mezzo.tensor.internal.handle.Node;
import dev.mezzo.tensor.internal.saved.SavedValues;
import dev.mezzo.tensor.spi.LayerCall;
import dev.mezzo.tensor.spi.OperationInfo;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A recorded operation: its gradient rules, the values saved for them, and an edge to each argument's node. */
public final class Step extends Node {
    /** The way to an argument, which has {@code dtype} and was read as {@code readAs}. */
    record Edge(int argument, Node node, int result, Shape shape, DType dtype, DType readAs) {}

    record Result(Shape shape, DType dtype) {}

    /** The argument or result that a saved value holds the elements of, in any shape and dtype. */
    public record Source(boolean isResult, int index) {
        /** No gradient depends on this value in a way that could be differentiated. */
        public static final Source NONE = new Source(false, -1);

        /** A user's value, which may depend on any argument. */
        public static final Source UNKNOWN = new Source(true, -1);

        public static Source argument(int index) {
            return new Source(false, index);
        }
    }

    /**
     * The rules know a value as {@code used}. The graph owns {@code held}, which is the same handle if the operation
     * made it.
     */
    record Saved(Handle used, Handle held, SavedValues.Packed packed, Storage origin, long version, Source source) {}

    final OperationInfo operation;
    final String layer;

    /** Whether this was recorded in a fused region, so that its gradients stay deferred too. */
    final boolean fused;

    final List<Edge> edges = new ArrayList<>();
    final List<Result> results = new ArrayList<>();
    final List<Saved> saved = new ArrayList<>();

    /** Whether autocast lowered a result to f16, where a gradient needs a loss scale. */
    boolean loweredToF16;

    /** Those of the gradient rules, if this is a product whose forward was observed. */
    public long multiplyAdds;

    private final int arity;
    private final List<GradientRule> rules;

    /** The caller has a count on the new step, to release once it has connected it and linked its results. */
    public Step(Context context, OperationInfo operation, int arity, List<GradientRule> rules) {
        this.operation = context.outermost(operation);
        this.layer = LayerCall.pathOf(context.get(LayerCall.CURRENT));
        this.fused = context.get(Pointwise.FUSING);
        this.arity = arity;
        this.rules = rules;
    }

    /** Links {@code recast}, which reads the elements of {@code original}, to a step that passes its gradient on. */
    public static void recordCast(Context context, OperationInfo operation, Handle original, Handle recast) {
        recordSum(context, operation, List.of(original), recast);
    }

    /** The same for the sum of some handles of one shape, unless none needs a gradient. */
    static void recordSum(Context context, OperationInfo operation, List<Handle> terms, Handle sum) {
        Step step = new Step(
                context, operation, terms.size(), List.of((ofResults, out) -> Arrays.fill(out, ofResults.getFirst())));
        try {
            for (int i = 0; i < terms.size(); i++) {
                step.connect(i, terms.get(i), sum.dtype());
            }
            if (!step.edges.isEmpty()) {
                step.produce(sum);
            }
        } finally {
            step.release();
        }
    }

    /** Returns the way by which a gradient reaches the source of a saved value, if there is one. */
    List<Edge> edgesTo(Source source) {
        if (source.equals(Source.UNKNOWN)) {
            return edges;
        } else if (!source.isResult) {
            return edges.stream().filter(edge -> edge.argument == source.index).toList();
        }
        Result result = results.get(source.index);
        return List.of(new Edge(-1, this, source.index, result.shape, result.dtype, result.dtype));
    }

    /** Takes the way of another step's edge, which the running pass holds. */
    void connect(int index, Edge other) {
        if (other.node.tryRetain()) {
            edges.add(new Edge(index, other.node, other.result, other.shape, other.dtype, other.readAs));
        }
    }

    public void connect(int index, Handle argument, DType readAs) {
        Node node = argument.retainedNode(operation.name());
        if (node != null) {
            edges.add(new Edge(index, node, argument.result, argument.shape(), argument.dtype(), readAs));
            loweredToF16 |= readAs == DType.F16 && argument.nominalDtype() != DType.F16;
        }
    }

    /**
     * Holds a value for the rules. If it is {@code own}, the operation made the handle, and the graph takes it over.
     */
    public void save(Context context, Handle used, boolean own, boolean approximable, Source source) {
        if (saved.stream().anyMatch(value -> value.used == used)) {
            return;
        }
        Handle held = own ? used : used.pin(operation.name());

        SavedValues.Packed packed =
                context.get(SavedValues.CURRENT).pack(held, own && approximable && operation.approximable());

        saved.add(new Saved(
                used,
                held.holdForGraph(),
                packed,
                held.storage(),
                held.storage().version(),
                source));
    }

    public void produce(Handle result) {
        if (result.dtype().isFloating() && tryRetain()) {
            result.link(this, results.size());
        }
        results.add(new Result(result.shape(), result.dtype()));
    }

    /** Throws unless the rules can run. */
    void requireIntact() {
        if (rules.isEmpty()) {
            throw new IllegalStateException(
                    "backward: %s has no gradient; declare one, or detach() its arguments".formatted(operation));
        }
        for (Saved value : saved) {
            if (value.held.isFreed()) {
                throw new IllegalStateException(("backward: the values that %s saved were freed by an earlier backward"
                                + " pass; run that one inside Autograd.keepGraph(), or add the losses and call backward once")
                        .formatted(operation));
            }
            value.packed.requireIntact();
            if (value.origin.version() != value.version) {
                throw new IllegalStateException(("backward: a tensor of shape %s that %s saved has since been changed"
                                + " in place; change a copy, or change it after backward")
                        .formatted(value.held.shape(), operation));
            }
        }
    }

    /**
     * Returns the gradient of each argument, or null, given those of the results, in a pass that began at some time.
     */
    @Nullable
    Tensor[] gradients(List<Tensor> ofResults, long passStart) {
        Context context = Context.current();
        RuleListener listener = new RuleListener(context.modes(), this, ofResults, passStart);
        try (var _ = context.with(
                listener.isNeeded() ? context.modes().with(HandleListener.CURRENT, listener) : context.modes())) {
            @Nullable Tensor[] ofArguments = applyRules(ofResults);
            // A rule may give back a saved value as it is.
            for (int i = 0; i < arity; i++) {
                if (ofArguments[i] instanceof Handle given && given.isFreed()) {
                    ofArguments[i] = given.pin("backward");
                }
            }
            return ofArguments;
        }
    }

    @Nullable
    Tensor[] applyRules(List<Tensor> ofResults) {
        @Nullable Tensor[] ofArguments = new Tensor[arity];
        rules.forEach(rule -> rule.apply(ofResults, ofArguments));
        return ofArguments;
    }

    List<Tensor> savedValues() {
        return saved.stream().<Tensor>map(Saved::held).toList();
    }

    /** Makes the saved values readable until the current scope closes, whatever another thread's pass frees. */
    void unpackSaved() {
        saved.forEach(value -> value.packed.unpack());
        saved.forEach(value -> value.held.pin("backward"));
    }

    void freeSaved() {
        saved.forEach(value -> value.packed.free());
    }

    @Override
    protected void dispose(Deque<Node> released) {
        freeSaved();
        edges.forEach(edge -> released.push(edge.node));
    }
}
