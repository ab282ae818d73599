package dev.mezzo.tensor.internal.autograd;

import dev.mezzo.core.DType;
import dev.mezzo.core.internal.Clock;
import dev.mezzo.core.internal.Promotion;
import dev.mezzo.core.internal.Shapes;
import dev.mezzo.kernels.internal.pointwise.Formula;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.autograd.Step.Edge;
import dev.mezzo.tensor.internal.fusion.Computation;
import dev.mezzo.tensor.internal.fusion.Folds;
import dev.mezzo.tensor.internal.fusion.Pointwise;
import dev.mezzo.tensor.internal.handle.Context;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Node;
import dev.mezzo.tensor.internal.handle.Scope;
import dev.mezzo.tensor.spi.Mode;
import dev.mezzo.tensor.spi.Modes;
import dev.mezzo.tensor.spi.Observer;
import dev.mezzo.tensor.spi.OperationInfo;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.OptionalDouble;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** One backward pass. It runs the steps latest first, and frees each gradient and saved value when done with it. */
public final class Backward {
    /** Whether passes leave the saved values in place, for another pass. */
    public static final Mode<Boolean> KEEPS_GRAPH = new Mode<>(false);

    /** When the pass under way began, if its gradients carry a loss scale; else 0. */
    private static final Mode<Long> SCALED_SINCE = new Mode<>(0L);

    static final OperationInfo BACKWARD =
            new OperationInfo("backward", "backward", OperationInfo.Kind.COMPUTING, false);

    private record Slot(Node node, int result) {}

    private final Context context = Context.current();
    private final @Nullable Observer observer = context.isInsideOperation() ? null : context.get(Observer.CURRENT);
    private final long start = Clock.tick();
    private final OptionalDouble lossScale;

    /** The gradients that have arrived so far. They are in no scope. */
    private final Map<Slot, Handle> pending = new HashMap<>();

    /** How many edges into each node have yet to be followed. */
    private final Map<Node, Integer> awaited = new LinkedHashMap<>();

    /** If gradients are wanted as values: those found so far, in no scope. No leaf's own gradient changes then. */
    private final @Nullable Map<Slot, @Nullable Handle> wanted;

    /** The leaves that have their gradient from this pass, while others do not. */
    private final List<Leaf> served = new ArrayList<>();

    private boolean finite = true;

    /** Whether the gradients are themselves recorded. The graph then keeps its saved values, since it will be passed again. */
    private final boolean recorded;

    /** The steps from which a gradient flows to one that is wanted. */
    private final Set<Node> leading = new HashSet<>();

    /** The nodes that a gradient reaches through autocast's f16. */
    private final Set<Node> behindF16 = new HashSet<>();

    private Backward(OptionalDouble lossScale, @Nullable Map<Slot, @Nullable Handle> wanted) {
        this.lossScale = lossScale;
        this.wanted = wanted;
        this.recorded = wanted != null && context.get(Modes.RECORDING);
    }

    /** Returns a new handle on the sum of some gradients, or on a cast of one, after linking it to them. */
    private Handle following(Handle made, Handle... terms) {
        if (recorded) {
            Step.recordSum(context, BACKWARD, List.of(terms), made);
        }
        return made;
    }

    public static void run(Tensor loss) {
        fromLoss(loss, OptionalDouble.empty());
    }

    /** Runs from {@code scale * loss}, and unscales each gradient as it reaches its leaf. Tells if all were finite. */
    public static boolean runScaled(Tensor loss, double scale) {
        return fromLoss(loss, OptionalDouble.of(scale));
    }

    public static void run(List<Tensor> outputs, List<Tensor> gradients) {
        new Backward(OptionalDouble.empty(), null).from(outputs, gradients);
    }

    public static List<Tensor> gradients(Tensor loss, List<Tensor> inputs) {
        try (Scope scope = Scope.open()) {
            return gradients(List.of(loss), List.of(seed(loss, 1)), inputs).stream()
                    .map(scope::pass)
                    .toList();
        }
    }

    /** Returns the gradient of each input, which may be a leaf or not; zeros if the outputs do not depend on it. */
    public static List<Tensor> gradients(List<Tensor> outputs, List<Tensor> ofOutputs, List<Tensor> inputs) {
        Map<Slot, @Nullable Handle> wanted = new HashMap<>();
        try (Scope scope = Scope.open()) {
            List<Slot> slots = inputs.stream().map(Backward::slotOf).toList();
            slots.forEach(slot -> wanted.put(slot, null));
            Backward pass = new Backward(OptionalDouble.empty(), wanted);
            pass.from(outputs, ofOutputs);
            List<Tensor> gradients = new ArrayList<>();
            for (int i = 0; i < inputs.size(); i++) {
                Handle found = wanted.get(slots.get(i));
                Tensor input = inputs.get(i);
                // A copy, since a gradient may be a view of another one, or of the caller's.
                try (var _ = pass.context.inside(BACKWARD, false)) {
                    gradients.add(
                            found == null
                                    ? Handle.zeros(input.dtype(), input.shape())
                                    : pass.following(found.copy(input.dtype()), found));
                }
            }
            return scope.passAll(gradients);
        } finally {
            wanted.values().stream().filter(Objects::nonNull).forEach(Handle::free);
        }
    }

    private static Slot slotOf(Tensor input) {
        Handle own = Handle.of(input).share();
        if (own.node == null) {
            throw new IllegalArgumentException(
                    "Autograd.gradients: the input of shape %s requires no gradient; call requiresGrad(true) on it before the forward pass"
                            .formatted(input.shape()));
        }
        return new Slot(own.node, own.result);
    }

    private static boolean fromLoss(Tensor loss, OptionalDouble scale) {
        try (var _ = Scope.open()) {
            Backward pass = new Backward(scale, null);
            pass.from(List.of(loss), List.of(seed(loss, scale.orElse(1))));
            return pass.finite;
        }
    }

    private static Tensor seed(Tensor loss, double scale) {
        if (loss.shape().numel() != 1) {
            throw new IllegalArgumentException(
                    "backward: the loss has shape %s, not one element; take its sum() or mean()"
                            .formatted(loss.shape()));
        }
        return Tensor.full(scale, DType.F64, loss.shape().toArray());
    }

    private void from(List<Tensor> outputs, List<Tensor> gradients) {
        if (outputs.size() != gradients.size()) {
            throw new IllegalArgumentException("backward: got %d outputs and %d gradients; give one for each"
                    .formatted(outputs.size(), gradients.size()));
        }

        try (var _ = Scope.open()) {
            List<Edge> roots = new ArrayList<>();
            for (int i = 0; i < outputs.size(); i++) {
                roots.add(rootEdge(i, Handle.of(outputs.get(i)), gradients.get(i)));
            }
            begin("(graph walk)", "");
            List<Step> steps = discover(roots);
            end();
            try (var _ = context.with(SCALED_SINCE, lossScale.orElse(1) == 1 ? context.get(SCALED_SINCE) : start);
                    var _ = context.inside(BACKWARD, false)) {
                for (Edge root : roots) {
                    try (var _ = Scope.open()) {
                        Handle seed = Handle.of(gradients.get(root.argument()));
                        deliver(root, following(fit(BACKWARD, root, seed), seed));
                    }
                    arrive(root);
                }
                steps.forEach(this::runStep);
            }
            served.clear();
        } finally {
            served.forEach(Leaf::markIncomplete);
            pending.values().forEach(Handle::free);
        }
    }

    private static Edge rootEdge(int index, Handle output, Tensor gradient) {
        output.requireLive("backward");
        // The scope's own handle keeps the graph whole, whatever another thread frees.
        Node node = output.share().node;
        if (node == null) {
            throw new IllegalStateException("backward: the tensor depends on nothing that requires a gradient;"
                    + " call requiresGrad(true) on the parameters, and compute it outside Autograd.off()");
        }
        if (!gradient.shape().equals(output.shape())) {
            throw new IllegalArgumentException("backward: the gradient has shape %s; give one of the output's shape, %s"
                    .formatted(gradient.shape(), output.shape()));
        }
        return new Edge(index, node, output.result, output.shape(), output.dtype(), output.dtype());
    }

    /** Finds the steps, latest first, and checks them all before any gradient changes. */
    private List<Step> discover(List<Edge> roots) {
        List<Step> steps = new ArrayList<>();
        Deque<Edge> edges = new ArrayDeque<>(roots);
        while (!edges.isEmpty()) {
            Edge edge = edges.pop();
            if (awaited.merge(edge.node(), 1, Integer::sum) == 1 && edge.node() instanceof Step step) {
                steps.add(step);
                edges.addAll(step.edges);
            } else if (edge.node() instanceof Leaf && wanted == null) {
                requireUnscalable(edge);
            }
        }
        steps.sort(Comparator.comparingLong(step -> step.time));
        List<Step> needed = wanted == null ? steps : leadingToWanted(steps);
        needed.forEach(Step::requireIntact);
        return needed.reversed();
    }

    private void requireUnscalable(Edge toLeaf) {
        if (lossScale.isPresent() && toLeaf.dtype() == DType.F16) {
            throw new IllegalStateException(("backward: a parameter of shape %s is F16, where its unscaled gradient"
                            + " would underflow; keep parameters in F32 or BF16, and let autocast lower them")
                    .formatted(toLeaf.shape()));
        } else if (toLeaf.node().time < context.get(SCALED_SINCE)) {
            throw new IllegalStateException(
                    ("backward: called inside a gradient rule, it would leave the loss scale in the"
                                    + " gradient of a parameter of shape %s; make that an argument of the operation, and return its gradient from Autograd.gradients")
                            .formatted(toLeaf.shape()));
        }
    }

    /** Keeps the steps, earliest first, from which a gradient flows to one of the targets. */
    private List<Step> leadingToWanted(List<Step> steps) {
        for (Step step : steps) {
            if (step.edges.stream().anyMatch(this::isWanted)) {
                leading.add(step);
            }
        }
        return steps.stream().filter(leading::contains).toList();
    }

    private boolean isWanted(Edge edge) {
        return wanted == null
                || leading.contains(edge.node())
                || wanted.containsKey(new Slot(edge.node(), edge.result()));
    }

    private void begin(String work, String layer) {
        if (observer != null) {
            observer.begin(work, layer, true);
        }
    }

    private void end() {
        if (observer != null) {
            observer.end();
        }
    }

    private void runStep(Step step) {
        begin(step.operation.name(), step.layer);
        long countBefore = context.multiplyAdds;
        boolean fusing = step.fused || context.get(Pointwise.FUSING);
        if (lossScale.isEmpty() && (step.loweredToF16 || behindF16.contains(step))) {
            step.edges.forEach(edge -> behindF16.add(edge.node()));
        }
        try (var _ = context.with(Pointwise.FUSING, fusing);
                var _ = Scope.open()) {
            List<Tensor> ofResults = takeResults(step);
            if (!ofResults.isEmpty()) {
                step.unpackSaved();
                @Nullable Tensor[] ofArguments = step.gradients(ofResults, start);
                if (step.multiplyAdds > 0) {
                    context.multiplyAdds = countBefore + step.multiplyAdds;
                }
                Map<Edge, Handle> delivered = new LinkedHashMap<>();
                for (Edge edge : step.edges) {
                    Tensor gradient = ofArguments[edge.argument()];
                    if (gradient != null && isWanted(edge)) {
                        delivered.put(edge, fit(step.operation, edge, gradient));
                    }
                }
                if (recorded) {
                    Derivative.record(context, step, ofResults, delivered);
                }
                delivered.forEach(this::deliver);
                if (!fusing) {
                    Pointwise.store(step.edges.stream()
                            .map(edge -> pending.get(new Slot(edge.node(), edge.result())))
                            .filter(Objects::nonNull)
                            .toList());
                }
                if (observer != null) {
                    observe(
                            observer,
                            step,
                            ofResults,
                            List.<Tensor>copyOf(delivered.values()),
                            context.multiplyAdds - countBefore);
                }
            }
        }
        if (!recorded && !context.get(KEEPS_GRAPH)) {
            step.freeSaved();
        }
        if (observer != null && step.edges.stream().anyMatch(edge -> edge.node() instanceof Leaf)) {
            begin("(accumulate)", step.layer);
            step.edges.forEach(this::arrive);
            end();
        } else {
            step.edges.forEach(this::arrive);
        }
    }

    /** Returns the gradients of a step's results, with zeros for those unused, or nothing if none was used. */
    private List<Tensor> takeResults(Step step) {
        List<@Nullable Handle> sums = new ArrayList<>();
        for (int i = 0; i < step.results.size(); i++) {
            sums.add(take(new Slot(step, i), step.results.get(i).dtype()));
        }
        List<Tensor> gradients = new ArrayList<>();
        if (sums.stream().anyMatch(sum -> sum != null)) {
            for (int i = 0; i < sums.size(); i++) {
                Step.Result result = step.results.get(i);
                Handle sum = sums.get(i);
                gradients.add(
                        sum != null
                                ? sum
                                : Tensor.zeros(result.dtype())
                                        .expand(result.shape().toArray()));
            }
        }
        return gradients;
    }

    /** Moves a pending sum into the current scope, rounded to its tensor's dtype. */
    private @Nullable Handle take(Slot slot, DType dtype) {
        Handle sum = pending.remove(slot);
        if (sum == null) {
            return null;
        }
        try {
            return following(sum.dtype() == dtype ? sum.pin("backward") : Pointwise.cast(sum, dtype), sum);
        } finally {
            sum.free();
        }
    }

    /** Sums a gradient over what was broadcast, and casts it back the way that its argument came. */
    private static Handle fit(OperationInfo operation, Edge edge, Tensor gradient) {
        return cast(cast(summed(operation, edge, gradient), edge.readAs()), edge.dtype());
    }

    private static Handle summed(OperationInfo operation, Edge edge, Tensor gradient) {
        Shapes.requireBroadcastsTo("the gradient of " + operation, edge.shape(), gradient.shape());
        return Folds.sumTo(Handle.of(gradient).pin("backward"), edge.shape());
    }

    private static Handle cast(Handle gradient, DType dtype) {
        if (gradient.dtype() == dtype) {
            return gradient;
        }
        boolean widens = dtype == DType.F32 && Promotion.isHalf(gradient.dtype());
        return widens ? gradient.readAs("backward", dtype) : Pointwise.cast(gradient, dtype);
    }

    private void deliver(Edge edge, Handle gradient) {
        Slot slot = new Slot(edge.node(), edge.result());
        Handle earlier = pending.get(slot);
        Handle sum;
        if (earlier == null) {
            sum = following(gradient.pin("backward"), gradient);
        } else {
            DType dtype = Promotion.accumulator(edge.dtype());
            sum = Pointwise.of(new Computation(Formula.ADD, dtype), dtype, edge.shape(), earlier, gradient);
            if (!gradient.isDeferred()) {
                // Or else the sum would keep each such gradient in memory.
                Pointwise.store(List.of(sum));
            }
            following(sum, earlier, gradient);
            earlier.free();
        }
        pending.put(slot, sum.holdForGraph());
        if (wanted != null && wanted.containsKey(slot)) {
            Handle outdated =
                    wanted.put(slot, following(sum.pin("backward"), sum).holdForGraph());
            if (outdated != null) {
                outdated.free();
            }
        }
    }

    /** Hands a leaf its gradient as soon as the last edge into it has been followed. */
    private void arrive(Edge edge) {
        if (wanted == null && edge.node() instanceof Leaf leaf && awaited.merge(leaf, -1, Integer::sum) == 0) {
            try (var _ = Scope.open()) {
                Handle gradient = take(new Slot(leaf, 0), leaf.dtype);
                served.add(leaf);
                if (gradient != null && lossScale.isPresent()) {
                    finite &= leaf.addScaled(gradient, lossScale.getAsDouble());
                } else if (gradient != null) {
                    leaf.add(gradient, behindF16.contains(leaf));
                }
            }
        }
    }

    private void observe(
            Observer observer, Step step, List<Tensor> ofResults, List<Tensor> delivered, long multiplyAdds) {
        List<Tensor> inputs = new ArrayList<>(ofResults);
        inputs.addAll(step.savedValues());
        List<DType> readAs = ofResults.stream().map(Tensor::dtype).toList();
        observer.observe(new Observer.Event(
                step.operation,
                step.layer,
                true,
                inputs,
                readAs,
                delivered,
                multiplyAdds,
                gradients -> unrounded(step, gradients)));
    }

    private List<Tensor> unrounded(Step step, List<Tensor> ofResults) {
        @Nullable
        Tensor[] ofArguments = step.gradients(
                ofResults.stream()
                        .map(Handle::of)
                        .<Tensor>map(
                                gradient -> Promotion.isHalf(gradient.dtype()) ? cast(gradient, DType.F32) : gradient)
                        .toList(),
                start);
        List<Tensor> gradients = new ArrayList<>();
        for (Edge edge : step.edges) {
            Tensor gradient = ofArguments[edge.argument()];
            if (gradient != null) {
                gradients.add(summed(step.operation, edge, gradient));
            }
        }
        return gradients;
    }
}
