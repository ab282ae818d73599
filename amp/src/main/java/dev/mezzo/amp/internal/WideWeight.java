package dev.mezzo.amp.internal;

import dev.mezzo.nn.Embedding;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Layers;
import dev.mezzo.nn.Linear;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.ScaledTensor;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.hooks.Affine;
import java.util.ArrayList;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A weight that could be narrowed.
 *
 * @param layers those that have it, by path; several if it is tied
 */
public record WideWeight(Tensor tensor, Map<String, Layer> layers) {
    public static List<WideWeight> allOf(Layer model) {
        IdentityHashMap<Tensor, WideWeight> known = new IdentityHashMap<>();
        List<WideWeight> all = new ArrayList<>();
        Layers.all(model).forEach((path, layer) -> {
            Tensor tensor = of(layer);
            if (tensor != null) {
                WideWeight weight = known.computeIfAbsent(tensor, _ -> new WideWeight(tensor, new LinkedHashMap<>()));
                if (weight.layers.isEmpty()) {
                    all.add(weight);
                }
                weight.layers.put(path, layer);
            }
        });
        return all;
    }

    private static @Nullable Tensor of(Layer layer) {
        return switch (layer) {
            case Linear linear -> linear.scaledWeight() == null ? linear.weight() : null;
            case Embedding table -> table.scaledWeight() == null ? table.weight() : null;
            case Affine affine -> affine.transposedWeight();
            default -> null;
        };
    }

    /** Returns what {@link Layers#narrow} would make of it, in the current memory scope. */
    public ScaledTensor narrowed(ScaledFormat format) {
        boolean transposed = layers.values().iterator().next() instanceof Affine;
        try (var _ = MemoryScope.open()) {
            return ScaledTensor.of(transposed ? tensor.detach().transpose(0, 1) : tensor, format)
                    .keep();
        }
    }

    /** Makes its layers compute with a narrowed form, until the results are closed. */
    public List<Layers.Attachment> standIn(ScaledTensor narrowed) {
        return layers.values().stream()
                .map(layer -> Layers.hook(
                        layer,
                        (inputs, _) -> List.of(
                                switch (layer) {
                                    case Linear linear -> inputs.getFirst().linear(narrowed, linear.bias());
                                    case Affine affine -> inputs.getFirst().linear(narrowed, affine.bias());
                                    default -> inputs.getFirst().embedding(narrowed);
                                })))
                .toList();
    }
}
