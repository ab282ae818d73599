package dev.mezzo.tensor.internal.autograd;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.handle.Context;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Node;
import dev.mezzo.tensor.internal.handle.Scope;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/** A recorded operation: its gradient rules, the values saved for them, and an edge to each argument's node. */
public final class Step extends Node {
    private static final AtomicLong RECORDED = new AtomicLong();

    /** The way to an argument, which has {@code dtype} and was read as {@code readAs}. */
    record Edge(int argument, Node node, int result, Shape shape, DType dtype, DType readAs) {}

    record Result(Shape shape, DType dtype) {}

    private record Saved(Handle handle, long version, boolean owned) {}

    /** Later than that of every step which this one depends on. */
    final long time = RECORDED.incrementAndGet();

    final String operation;
    final String layer;
    final List<Edge> edges = new ArrayList<>();
    final List<Result> results = new ArrayList<>();
    private final int arity;
    private final List<GradientRule> rules;
    private final List<Saved> saved = new ArrayList<>();

    private Step(Context context, String operation, int arity, List<GradientRule> rules) {
        this.operation = context.calledAs(operation);
        this.layer = context.layer;
        this.arity = arity;
        this.rules = rules;
    }

    /** Links the floating results to a new step, which takes the saved handles out of the operation's scope. */
    public static void record(
            Context context,
            String operation,
            List<GradientRule> rules,
            List<Handle> used,
            Tensor[] given,
            Handle[] arguments,
            Handle[] results,
            Scope scope) {
        if (Arrays.stream(results).noneMatch(result -> result.dtype().isFloating())) {
            return;
        }
        Step step = new Step(context, operation, given.length, rules);
        try {
            for (int i = 0; i < given.length; i++) {
                step.connect(i, Handle.of(given[i]), arguments[i].dtype());
            }
            for (Handle handle : used) {
                step.saved.add(new Saved(handle, handle.storage().version(), handle.scope == scope));
                if (handle.scope == scope) {
                    handle.persist();
                }
            }
            for (Handle result : results) {
                step.produce(result);
            }
        } finally {
            step.release();
        }
    }

    /** Links {@code recast}, which reads the elements of {@code original}, to a step that passes its gradient on. */
    public static void recordCast(Context context, String operation, Handle original, Handle recast) {
        Step step = new Step(context, operation, 1, List.of((ofResults, out) -> out[0] = ofResults.getFirst()));
        try {
            step.connect(0, original, recast.dtype());
            step.produce(recast);
        } finally {
            step.release();
        }
    }

    private void connect(int index, Handle argument, DType readAs) {
        Node node = argument.retainedNode(operation);
        if (node != null) {
            edges.add(new Edge(index, node, argument.result, argument.shape(), argument.dtype(), readAs));
        }
    }

    private void produce(Handle result) {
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
            if (value.handle.isFreed()) {
                throw new IllegalStateException(("backward: the values that %s saved were freed by an earlier backward"
                                + " pass; run forward again, or add the losses and call backward once")
                        .formatted(operation));
            }
            if (value.handle.storage().version() != value.version) {
                throw new IllegalStateException(("backward: a tensor of shape %s that %s saved has since been changed"
                                + " in place; change a copy, or change it after backward")
                        .formatted(value.handle.shape(), operation));
            }
        }
    }

    /** Returns the gradient of each argument, or null, given those of the results. */
    @Nullable
    Tensor[] gradients(List<Tensor> ofResults) {
        @Nullable Tensor[] ofArguments = new Tensor[arity];
        rules.forEach(rule -> rule.apply(ofResults, ofArguments));
        return ofArguments;
    }

    List<Tensor> savedValues() {
        return saved.stream().<Tensor>map(Saved::handle).toList();
    }

    void freeSaved() {
        for (Saved value : saved) {
            if (value.owned) {
                value.handle.free();
            }
        }
    }

    @Override
    protected void dispose(Deque<Node> released) {
        freeSaved();
        edges.forEach(edge -> released.push(edge.node));
    }
}
