package dev.mezzo.models;

import dev.mezzo.models.internal.transformer.Adapter;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Layers;
import dev.mezzo.nn.Linear;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.ScaledTensor;
import dev.mezzo.tensor.Tensor;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;

/**
 * Low-rank adaptation: a linear layer is frozen, and learns through the product of two thin f32 matrices that is added to
 * it. Gradients and the optimizer's state are then kept for few values.
 */
public final class Lora {
    private static final int MAX_RANK = 4096;

    private Lora() {}

    /**
     * Gives every linear layer in a model's blocks an adapter, with an alpha of twice the rank, and freezes all else but a
     * classifier's head.
     */
    public static void addTo(Pretrained model, int rank, Generator random) {
        Set<Layer> inBlocks = new HashSet<>();
        model.body
                .blocks()
                .forEach(block -> inBlocks.addAll(Layers.all(block.part()).values()));
        Map<String, Layer> layers = Layers.all(model);
        addTo(model, path -> inBlocks.contains(layers.get(path)), rank, 2.0 * rank, random);
        if (model instanceof Classifier) {
            layers.values().stream()
                    .filter(layer -> layer instanceof Linear && !inBlocks.contains(layer))
                    .forEach(layer -> layer.requiresGrad(true));
        }
    }

    /** Gives the linear layers of a UNet's attention adapters, with an alpha of twice the rank, and freezes all else. */
    public static void addTo(UNet model, int rank, Generator random) {
        addTo(model, path -> path.matches(".*\\.to_(q|k|v|out\\.0)"), rank, 2.0 * rank, random);
    }

    /**
     * Freezes any model, and gives an adapter to each linear layer whose {@linkplain Layers#all path} is chosen. An
     * adapter's product is scaled by {@code alpha / rank}, and starts as zero.
     */
    public static void addTo(Layer model, Predicate<String> chosen, int rank, double alpha, Generator random) {
        if (rank < 1 || rank > MAX_RANK || !(alpha > 0 && Double.isFinite(alpha))) {
            throw new IllegalArgumentException(
                    "Lora.addTo: got the rank %d and an alpha of %s; pass a rank from 1 to %d, and an alpha above 0"
                            .formatted(rank, alpha, MAX_RANK));
        }
        if (isIn(model)) {
            throw new IllegalStateException("Lora.addTo: the model has adapters already; call Lora.merge first");
        }
        Map<String, Layer> targets = Layers.all(model);
        targets.entrySet()
                .removeIf(layer ->
                        layer.getKey().isEmpty() || !Adapter.fit(layer.getValue()) || !chosen.test(layer.getKey()));
        if (targets.isEmpty()) {
            throw new IllegalArgumentException(
                    "Lora.addTo: no linear layer inside the model was chosen; choose among the paths of Layers.all");
        }
        model.requiresGrad(false);
        targets.forEach((path, layer) -> Layers.replace(model, path, new Adapter(layer, rank, alpha / rank, random)));
    }

    /**
     * Adds each adapter's product to its layer's weight, and removes the adapter. The model gives the same results, and what
     * was frozen stays so. Those weights become f32 if they were narrower, since bf16 would round most of the product away.
     * A weight that is tied to another is untied.
     */
    public static void merge(Layer model) {
        Set<ScaledTensor> scaled = new HashSet<>(Adapter.scaledLayers(model).values());
        Set<Tensor> wide = new HashSet<>(model.parameters());
        Set<Tensor> seen = new HashSet<>();
        Set<Tensor> shared = model.namedParameters().values().stream()
                .filter(parameter -> !seen.add(parameter))
                .collect(Collectors.toSet());
        Set<Layer> merged = new HashSet<>();
        Layers.all(model).forEach((path, layer) -> {
            if (layer instanceof Adapter adapter && merged.add(adapter)) {
                Layers.replace(model, path, adapter.merge(shared::contains));
            }
        });
        Adapter.scaledLayers(model).values().forEach(scaled::remove);
        scaled.forEach(ScaledTensor::free);
        model.parameters().forEach(wide::remove);
        wide.forEach(Tensor::free);
    }

    static boolean isIn(Layer model) {
        return Layers.all(model).values().stream().anyMatch(Adapter.class::isInstance);
    }
}
