package dev.mezzo.amp.search;

import dev.mezzo.amp.Policy;
import dev.mezzo.amp.Rule;
import dev.mezzo.amp.internal.WideWeight;
import dev.mezzo.core.DType;
import dev.mezzo.nn.Embedding;
import dev.mezzo.nn.Layers;
import dev.mezzo.nn.Linear;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.hooks.Interceptors;
import dev.mezzo.tensor.internal.hooks.Leaves;
import dev.mezzo.tensor.internal.hooks.Operations;
import dev.mezzo.tensor.internal.intercept.Observer;
import java.util.ArrayList;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Watches a model run, to learn which operations and weights it has and what they cost. */
final class Survey implements Observer {
    /** Every operation that a policy has a say over, in the order of their first calls. */
    final Map<Site, Double> multiplyAdds = new LinkedHashMap<>();

    final List<WideWeight> weights;

    /** Why a weight cannot be narrowed at all. */
    final Map<WideWeight, String> obstacles = new LinkedHashMap<>();

    private final Subject subject;
    private final IdentityHashMap<Object, WideWeight> byMemory = new IdentityHashMap<>();

    /** The products' sites and the weights, in the order of their first use. */
    private final Set<Object> used = new LinkedHashSet<>();

    private @Nullable WideWeight running;

    Survey(Subject subject) {
        this.subject = subject;
        this.weights = WideWeight.allOf(subject.model);
        weights.forEach(weight -> byMemory.put(Operations.memoryOf(weight.tensor()), weight));
    }

    /** Runs every sample once. */
    void take() {
        List<Layers.Attachment> hooks = new ArrayList<>();
        Observer outer = Interceptors.observer();
        try {
            weights.forEach(weight -> weight.layers()
                    .values()
                    .forEach(layer -> hooks.add(Layers.hook(layer, (inputs, inner) -> {
                        running = weight;
                        used.add(weight);
                        try {
                            return inner.apply(inputs);
                        } finally {
                            running = null;
                        }
                    }))));
            Interceptors.setObserver(this);
            IntStream.range(0, subject.samples()).forEach(subject::forward);
        } finally {
            Interceptors.setObserver(outer);
            hooks.forEach(Layers.Attachment::close);
        }
        for (WideWeight weight : weights) {
            if (subject.learns(weight.tensor())) {
                obstacles.put(weight, "it learns, and a narrow weight cannot");
            } else if (weight.tensor().dtype() == DType.F64 || !Leaves.isFinite(weight.tensor())) {
                obstacles.put(weight, "it is f64 or not finite");
            } else if (!used.contains(weight)) {
                obstacles.putIfAbsent(weight, "no sample ran it");
            }
        }
    }

    @Override
    public void observe(Event event) {
        for (Tensor input : event.inputs()) {
            WideWeight weight = byMemory.get(Operations.memoryOf(input));
            if (weight != null && !weight.equals(running)) {
                obstacles.put(weight, "the model reads it outside its layer, which a narrow weight does not allow");
            }
        }
        if (!event.backward()
                && !Operations.isNeverRecast(event.operation())
                && event.inputs().stream()
                        .anyMatch(input -> input.dtype().isFloating() && input.dtype() != DType.F64)) {
            Site site = new Site(event.operation(), event.layer());
            multiplyAdds.merge(site, multiplyAdds(event), Double::sum);
            used.add(site);
        }
    }

    private static double multiplyAdds(Event event) {
        double results = event.results().stream().mapToDouble(Tensor::numel).sum();
        List<Tensor> inputs = event.inputs();
        return switch (event.operation()) {
            case "matmul", "linear" -> results * (double) inputs.getFirst().size(-1);
            case "conv1d", "conv2d" ->
                results
                        * (double) inputs.get(1).numel()
                        / (double) Math.max(inputs.get(1).size(0), 1);
            case "attention" ->
                (results + (double) inputs.getFirst().numel())
                        * (double) inputs.get(1).size(-2);
            default -> results;
        };
    }

    /** Returns what could be lowered. The narrow forms of the weights belong to the current memory scope. */
    List<Knob> knobs(Aim aim) {
        List<Knob> knobs = new ArrayList<>();
        for (Object each : used) {
            if (each instanceof Site site && !aim.precisions().isEmpty() && isProduct(site)) {
                knobs.add(new Knob.Product(site, multiplyAdds.getOrDefault(site, 0.0)));
            } else if (each instanceof WideWeight weight && !obstacles.containsKey(weight)) {
                knobs.add(Knob.Weight.of(weight, aim.formats()));
            }
        }
        return knobs.stream().filter(knob -> knob.saving(knob.lowest()) > 0).toList();
    }

    static boolean isProduct(Site site) {
        return Policy.standard().rule(site.label(), site.layer()) == Rule.ALWAYS;
    }

    /** Returns the bytes of the model's parameters and scaled weights. */
    long bytes() {
        Stream<Tensor> scaled = Layers.all(subject.model).values().stream()
                .flatMap(layer -> Stream.ofNullable(
                        layer instanceof Linear linear
                                ? linear.scaledWeight()
                                : layer instanceof Embedding table ? table.scaledWeight() : null))
                .flatMap(weight -> Stream.of(weight.codes(), weight.scales()));
        return Stream.concat(subject.model.parameters().stream(), scaled)
                .distinct()
                .mapToLong(Survey::bytes)
                .sum();
    }

    static long bytes(Tensor tensor) {
        return tensor.numel() * tensor.dtype().byteSize();
    }
}
