package dev.mezzo.amp.search;

import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Layers;
import dev.mezzo.nn.NarrowableLayer;
import dev.mezzo.tensor.ScaledTensor;
import dev.mezzo.tensor.Tensor;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/**
 * A weight that could be narrowed.
 *
 * @param layers those that have it, by path; several if it is tied
 */
record WeightCandidate(Tensor tensor, Map<String, NarrowableLayer> layers) {
    static List<WeightCandidate> allOf(Layer model) {
        Map<Tensor, WeightCandidate> all = new LinkedHashMap<>();
        Layers.narrowable(model).forEach((path, layer) -> {
            if (layer.scaledWeight() == null) {
                all.computeIfAbsent(layer.weight(), tensor -> new WeightCandidate(tensor, new LinkedHashMap<>()))
                        .layers
                        .put(path, layer);
            }
        });
        return List.copyOf(all.values());
    }

    /** Returns the path of its first layer. */
    String path() {
        return layers.keySet().iterator().next();
    }

    ScaledTensor formIn(Map<NarrowableLayer, ScaledTensor> narrowed) {
        return Objects.requireNonNull(narrowed.get(layers.values().iterator().next()));
    }

    /** Makes its layers compute with a narrowed form, until the results are closed. */
    List<Layers.Attachment> substitute(ScaledTensor narrowed) {
        return layers.values().stream()
                .map(layer ->
                        Layers.hook(layer, (inputs, _) -> List.of(layer.computeWith(narrowed, inputs.getFirst()))))
                .toList();
    }
}
