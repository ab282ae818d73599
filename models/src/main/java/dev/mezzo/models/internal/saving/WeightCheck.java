package dev.mezzo.models.internal.saving;

import dev.mezzo.models.internal.transformer.Adapter;
import dev.mezzo.nn.Layer;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;

/** Refuses to save a model that its config no longer describes, or that cannot run. */
public final class WeightCheck {
    private final Layer model;

    /** How many values each weight had when the model was made. The config describes no other. */
    private final Map<String, Long> sizes;

    public WeightCheck(Layer model) {
        this.model = model;
        this.sizes = sizes();
    }

    private Map<String, Long> sizes() {
        Map<String, Long> found = new TreeMap<>();
        model.namedParameters().forEach((name, tensor) -> found.put(Adapter.mergedName(name), tensor.numel()));
        Adapter.scaledLayers(model)
                .forEach((path, weight) -> found.put(
                        Adapter.mergedName(path + ".weight"), weight.shape().numel()));
        found.keySet().removeIf(Adapter::isOwn);
        return found;
    }

    public void requireSavable() {
        requireSameWeights();
        requireFiniteWeights();
    }

    private void requireSameWeights() {
        Map<String, Long> now = sizes();
        Stream.concat(sizes.keySet().stream(), now.keySet().stream())
                .filter(name -> !sizes.getOrDefault(name, -1L).equals(now.get(name)))
                .findFirst()
                .ifPresent(name -> {
                    throw new IllegalStateException(
                            "save: '%s' was added, removed or resized, so config.json cannot describe this model; save its state() with Safetensors.save"
                                    .formatted(name));
                });
    }

    /** A loop that saves at each epoch must not replace its last good model with one that has diverged. */
    private void requireFiniteWeights() {
        model.namedParameters().forEach(WeightCheck::requireFinite);
    }

    static void requireFinite(String name, Tensor weight) {
        try (var _ = MemoryScope.open();
                var _ = Autograd.off()) {
            if (weight.isFinite().all().item() == 0) {
                throw new IllegalStateException(
                        "save: '%s' is not finite, so the model cannot run, and nothing was written; to examine it, save its state() with Safetensors.save"
                                .formatted(name));
            }
        }
    }
}
