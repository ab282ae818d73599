package dev.mezzo.tensor.internal.autograd;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Storage;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.handle.Context;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Node;
import dev.mezzo.tensor.internal.handle.Replay;
import dev.mezzo.tensor.internal.handle.Scope;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/** A recorded operation: its gradient rules, the values saved for them, and an edge to each argument's node. */
public final class Step extends Node {
    /** The way to an argument, which has {@code dtype} and was read as {@code readAs}. */
    record Edge(int argument, Node node, int result, Shape shape, DType dtype, DType readAs) {}

    record Result(Shape shape, DType dtype) {}

    /** The rules know a value as {@code used}. The graph owns {@code held}, which is the same handle if the operation made it. */
    private record Saved(Handle used, Handle held, Storage origin, long version) {}

    final String operation;
    final String layer;

    /** Whether this was recorded in a fused region, so that its gradients stay deferred too. */
    final boolean fused;

    final List<Edge> edges = new ArrayList<>();
    final List<Result> results = new ArrayList<>();
    private final int arity;
    private final List<GradientRule> rules;
    private final List<Saved> saved = new ArrayList<>();

    /** The block that works out the saved values again, until they are freed. */
    private final AtomicReference<@Nullable Replay> replay = new AtomicReference<>();

    private Step(Context context, String operation, int arity, List<GradientRule> rules) {
        this.operation = context.calledAs(operation);
        this.layer = context.layer;
        this.fused = context.fusing;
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
                step.save(context, handle, given, scope);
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

    private void save(Context context, Handle used, Tensor[] given, Scope scope) {
        if (saved.stream().anyMatch(value -> value.used == used)) {
            return;
        }
        Handle held = used.scope == scope ? used : used.pin(operation);
        Replay block = context.replay;
        boolean dropped = block != null && block.isFirstRun();
        if (context.narrowing != null && held == used && !dropped) {
            context.narrowing.narrow(held, operation, given);
        }
        held.persist();
        saved.add(new Saved(used, held, held.storage(), held.storage().version()));
        if (block != null) {
            block.noteSaved(held);
        }
        if (dropped) {
            replay.set(block);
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
        Replay block = replay.get();
        if (block != null) {
            block.requireIntact();
        }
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
            if (value.origin.version() != value.version) {
                throw new IllegalStateException(("backward: a tensor of shape %s that %s saved has since been changed"
                                + " in place; change a copy, or change it after backward")
                        .formatted(value.held.shape(), operation));
            }
        }
    }

    /** Returns the gradient of each argument, or null, given those of the results. */
    @Nullable
    Tensor[] gradients(List<Tensor> ofResults) {
        @Nullable Tensor[] ofArguments = new Tensor[arity];
        Context context = Context.current();
        Map<Handle, Handle> outer = context.standIns;
        context.standIns = standIns(outer);
        try {
            rules.forEach(rule -> rule.apply(ofResults, ofArguments));
            // A rule may give back a saved value as it is.
            for (int i = 0; i < arity; i++) {
                if (ofArguments[i] instanceof Handle given) {
                    ofArguments[i] = context.standIns.getOrDefault(given, given);
                }
            }
        } finally {
            context.standIns = outer;
        }
        return ofArguments;
    }

    private Map<Handle, Handle> standIns(Map<Handle, Handle> outer) {
        Map<Handle, Handle> all = outer;
        for (Saved value : saved) {
            if (value.used != value.held) {
                all = new HashMap<>(all);
                all.put(value.used, value.held);
            }
        }
        return all;
    }

    List<Tensor> savedValues() {
        return saved.stream().<Tensor>map(Saved::held).toList();
    }

    void restoreSaved() {
        Replay block = replay.get();
        if (block != null) {
            block.restore();
        }
    }

    void freeSaved() {
        saved.forEach(value -> value.held.free());
        Replay block = replay.getAndSet(null);
        for (int i = 0; block != null && i < saved.size(); i++) {
            block.release();
        }
    }

    @Override
    protected void dispose(Deque<Node> released) {
        freeSaved();
        edges.forEach(edge -> released.push(edge.node));
    }
}
