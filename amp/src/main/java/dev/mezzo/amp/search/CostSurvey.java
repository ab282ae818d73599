package dev.mezzo.amp.search;

import dev.mezzo.amp.Policy;
import dev.mezzo.amp.Rule;
import dev.mezzo.core.DType;
import dev.mezzo.nn.Calibration;
import dev.mezzo.nn.Layers;
import dev.mezzo.nn.NarrowableLayer;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.ScaledTensor;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.Observer;
import dev.mezzo.tensor.spi.Tensors;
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
final class CostSurvey implements Observer {
    /** Every operation that a policy has a say over, in the order of their first calls. */
    final Map<OperationSite, Double> multiplyAdds = new LinkedHashMap<>();

    final List<WeightCandidate> weights;

    /** Why a weight cannot be narrowed at all. */
    final Map<WeightCandidate, String> obstacles = new LinkedHashMap<>();

    private final ModelRunner runner;
    private final IdentityHashMap<Object, WeightCandidate> byMemory = new IdentityHashMap<>();

    /** The products' sites and the weights, in the order of their first use. */
    private final Set<Object> used = new LinkedHashSet<>();

    private @Nullable WeightCandidate running;

    CostSurvey(ModelRunner runner) {
        this.runner = runner;
        this.weights = WeightCandidate.allOf(runner.model);
        weights.forEach(weight -> byMemory.put(Tensors.memoryOf(weight.tensor()), weight));
    }

    /** Runs every sample once. */
    void take() {
        List<Layers.Attachment> hooks = new ArrayList<>();
        try (var _ = Observer.CURRENT.set(this)) {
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

            IntStream.range(0, runner.samples()).forEach(runner::forward);
        } finally {

            hooks.forEach(Layers.Attachment::close);
        }
        for (WeightCandidate weight : weights) {
            if (runner.learns(weight.tensor())) {
                obstacles.put(weight, "it learns, and a narrow weight cannot");
            } else if (weight.tensor().dtype() == DType.F64 || !Tensors.isFinite(weight.tensor())) {
                obstacles.put(weight, "it is f64 or not finite");
            } else if (!used.contains(weight)) {
                obstacles.putIfAbsent(weight, "no sample ran it");
            }
        }
    }

    @Override
    public void observe(Event event) {
        for (Tensor input : event.inputs()) {
            WeightCandidate weight = byMemory.get(Tensors.memoryOf(input));
            if (weight != null && !weight.equals(running)) {
                obstacles.put(weight, "the model reads it outside its layer, which a narrow weight does not allow");
            }
        }
        if (!event.backward()
                && event.operation().hasRule()
                && event.inputs().stream()
                        .anyMatch(input -> input.dtype().isFloating() && input.dtype() != DType.F64)) {
            OperationSite site = new OperationSite(event.operation(), event.layer());
            multiplyAdds.merge(site, multiplyAdds(event), Double::sum);
            used.add(site);
        }
    }

    private static double multiplyAdds(Event event) {
        return event.multiplyAdds() > 0
                ? (double) event.multiplyAdds()
                : event.results().stream().mapToDouble(Tensor::numel).sum();
    }

    /** Returns what could be lowered. The narrow forms of the weights belong to the current memory scope. */
    List<PrecisionChoice> choices(SearchOptions options) {
        List<Map<NarrowableLayer, ScaledTensor>> forms = options.formats().stream()
                .map(format -> narrowed(format, options.calibration()))
                .toList();
        List<PrecisionChoice> choices = new ArrayList<>();
        for (Object each : used) {
            if (each instanceof OperationSite site
                    && !options.precisions().isEmpty()
                    && isProduct(site, options.precisions())) {
                choices.add(new PrecisionChoice.Product(site, multiplyAdds.getOrDefault(site, 0.0)));
            } else if (each instanceof WeightCandidate weight && !obstacles.containsKey(weight)) {
                choices.add(PrecisionChoice.Weight.of(
                        weight, forms.stream().map(weight::formIn).toList()));
            }
        }
        return choices.stream()
                .filter(choice -> choice.saving(choice.lowest()) > 0)
                .toList();
    }

    private Map<NarrowableLayer, ScaledTensor> narrowed(ScaledFormat format, Calibration calibration) {
        Map<NarrowableLayer, ScaledFormat> formats = new LinkedHashMap<>();
        weights.stream()
                .filter(weight -> !obstacles.containsKey(weight))
                .forEach(weight -> weight.layers().values().forEach(layer -> formats.put(layer, format)));
        return calibration.narrowed(runner.model, formats);
    }

    private static boolean isProduct(OperationSite site, List<DType> precisions) {
        boolean lowered = !precisions.equals(List.of(DType.I8))
                || List.of("linear", "matmul").contains(site.operation().name());
        return lowered
                && site.operation().isBuiltIn()
                && Policy.standard().rule(site.operation().name()) == Rule.ALWAYS;
    }

    /** Returns the bytes of the model's parameters and scaled weights. */
    long bytes() {
        Stream<Tensor> scaled = Layers.narrowable(runner.model).values().stream()
                .flatMap(layer -> Stream.ofNullable(layer.scaledWeight()))
                .flatMap(weight -> Stream.of(weight.codes(), weight.scales()));
        return Stream.concat(runner.model.parameters().stream(), scaled)
                .distinct()
                .mapToLong(CostSurvey::bytes)
                .sum();
    }

    static long bytes(Tensor tensor) {
        return tensor.numel() * tensor.dtype().byteSize();
    }
}
