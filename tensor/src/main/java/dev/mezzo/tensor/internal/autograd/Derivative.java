package dev.mezzo.tensor.internal.autograd;

import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Promotion;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.autograd.Step.Edge;
import dev.mezzo.tensor.internal.handle.Context;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.HandleListener;
import dev.mezzo.tensor.spi.Modes;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Records what a step's gradient rules worked out, so that it has gradients too. The rules run as quickly as ever the first time. Only
 * when such a gradient is wanted do they run again, with recording on, which is their cue to use tensor operations in place of kernels.
 */
public final class Derivative {
    private final Step origin;
    private final List<Edge> served;

    /** The gradients of the origin's results, and then its saved values. */
    private final List<Handle> arguments = new ArrayList<>();

    private final Step step;

    private Derivative(Context context, Step origin, List<Edge> served) {
        this.origin = origin;
        this.served = served;
        this.step =
                new Step(context, Backward.BACKWARD, origin.results.size() + origin.saved.size(), List.of(this::apply));
    }

    /** Links the gradients that some of a step's edges got. */
    static void record(Context context, Step origin, List<Tensor> ofResults, Map<Edge, Handle> gradients) {
        Derivative derivative = new Derivative(context, origin, List.copyOf(gradients.keySet()));
        Step step = derivative.step;
        try {
            derivative.connect(ofResults);
            if (!step.edges.isEmpty()) {
                for (int i = 0; i < derivative.arguments.size(); i++) {
                    step.save(context, derivative.arguments.get(i), true, false, Step.Source.argument(i));
                }
                step.loweredToF16 |= origin.loweredToF16;
                gradients.values().forEach(step::produce);
            }
        } finally {
            step.release();
        }
    }

    private void connect(List<Tensor> ofResults) {
        for (Tensor gradient : ofResults) {
            step.connect(arguments.size(), Handle.of(gradient), gradient.dtype());
            arguments.add(Handle.of(gradient).pin("backward"));
        }
        for (Step.Saved value : origin.saved) {
            origin.edgesTo(value.source()).forEach(edge -> step.connect(arguments.size(), edge));
            arguments.add(value.held().pin("backward"));
        }
    }

    private void apply(List<Tensor> seeds, @Nullable Tensor[] ofArguments) {
        if (origin.saved.stream().anyMatch(value -> value.source().equals(Step.Source.UNKNOWN))) {
            throw new IllegalStateException(
                    "backward: %s has no gradient of its gradient, since it saved a tensor that is neither an argument nor a result; make its rule work that out from those"
                            .formatted(origin.operation));
        }
        List<Tensor> inputs = step.edges.stream()
                .<Tensor>map(edge -> arguments.get(edge.argument()))
                .toList();
        List<Tensor> found = through(this::gradientsFrom, seeds, inputs);
        for (int i = 0; i < found.size(); i++) {
            Edge edge = step.edges.get(i);
            ofArguments[edge.argument()] = found.get(i).reshape(edge.shape().toArray());
        }
    }

    /** Runs the origin's rules on stand-ins for the arguments that have edges. */
    private List<Tensor> gradientsFrom(List<Tensor> standIns) {
        List<Tensor> all = new ArrayList<>(arguments);
        for (int i = 0; i < standIns.size(); i++) {
            all.set(step.edges.get(i).argument(), standIns.get(i));
        }
        Map<Handle, Handle> links = new HashMap<>();
        for (int i = 0; i < origin.saved.size(); i++) {
            links.put(origin.saved.get(i).used(), Handle.of(all.get(origin.results.size() + i)));
        }
        Context context = Context.current();
        try (var _ = context.with(HandleListener.CURRENT, new Links(context.modes(), links))) {
            @Nullable Tensor[] gradients = origin.applyRules(all.subList(0, origin.results.size()));
            return served.stream()
                    .map(edge -> sumTo(Objects.requireNonNull(gradients[edge.argument()]), edge.shape()))
                    .toList();
        }
    }

    /** Sums over what was broadcast, in operations that are recorded. */
    public static Tensor sumTo(Tensor gradient, Shape shape) {
        int[] dims = IntStream.range(-gradient.rank(), 0)
                .filter(dim -> -dim > shape.rank() || shape.size(dim) != gradient.size(dim))
                .toArray();
        return (dims.length == 0 ? gradient : gradient.sum(dims, true)).reshape(shape.toArray());
    }

    /** Returns the gradients of a function's floating inputs, from that of its result. They are recorded if recording is on. */
    public static List<Tensor> through(Function<List<Tensor>, Tensor> function, Tensor seed, Tensor... inputs) {
        return through(given -> List.of(function.apply(given)), List.of(seed), List.of(inputs));
    }

    private static List<Tensor> through(UnaryOperator<List<Tensor>> function, List<Tensor> seeds, List<Tensor> inputs) {
        List<Tensor> variables, results;
        try (var _ = Modes.RECORDING.set(true)) {
            // Each gets a node of its own, so that the gradients are partial ones even if one input depends on another.
            variables = inputs.stream()
                    .map(input -> input.to(Promotion.accumulator(input.dtype())).requiresGrad(true))
                    .toList();
            results = function.apply(variables);
        }
        List<Integer> varying = IntStream.range(0, results.size())
                .filter(i -> results.get(i).requiresGrad())
                .boxed()
                .toList();
        return Backward.gradients(
                varying.stream().map(results::get).toList(),
                varying.stream().map(seeds::get).toList(),
                variables);
    }

    private static final class Links extends HandleListener {
        private final Map<Handle, Handle> standIns;

        Links(Modes modes, Map<Handle, Handle> standIns) {
            super(modes);
            this.standIns = standIns;
        }

        @Override
        public Handle recordedAs(Handle argument) {
            return super.recordedAs(standIns.getOrDefault(argument, argument));
        }

        @Override
        protected @Nullable Handle substitute(Handle freed) {
            return standIns.containsKey(freed) ? standIns.get(freed) : super.substitute(freed);
        }
    }
}
