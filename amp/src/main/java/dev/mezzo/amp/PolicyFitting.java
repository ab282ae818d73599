package dev.mezzo.amp;

import dev.mezzo.amp.internal.WideWeight;
import dev.mezzo.nn.Embedding;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Layers;
import dev.mezzo.nn.Linear;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.internal.hooks.Affine;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;

/** Holds a policy against a model: checks its paths, and narrows the weights that it names. */
final class PolicyFitting {
    private final Policy policy;
    private final Layer model;
    private final Map<String, Layer> layers;

    PolicyFitting(Policy policy, Layer model) {
        this.policy = policy;
        this.model = model;
        this.layers = Layers.all(model);
    }

    void run() {
        requireMatched(policy.content.autocastPaths(), layers.keySet(), "layer");
        requireMatched(
                policy.content.weights().paths(),
                layers.entrySet().stream()
                        .filter(layer -> layer.getValue() instanceof Linear
                                || layer.getValue() instanceof Embedding
                                || layer.getValue() instanceof Affine)
                        .map(Map.Entry::getKey)
                        .toList(),
                "linear layer or embedding");
        Map<ScaledFormat, Set<String>> chosen = new LinkedHashMap<>();
        for (WideWeight weight : WideWeight.allOf(model)) {
            weight.layers().keySet().stream()
                    .flatMap(path -> policy.weights(path).stream())
                    .findFirst()
                    .ifPresent(format -> chosen.computeIfAbsent(format, _ -> new HashSet<>())
                            .addAll(weight.layers().keySet()));
        }
        chosen.forEach((format, paths) -> Layers.narrow(model, format, paths::contains));
    }

    private static void requireMatched(Stream<LayerPattern> paths, Collection<String> candidates, String kind) {
        List<String> unmatched = paths.filter(path -> candidates.stream().noneMatch(path::covers))
                .map(path -> "'" + path + "'")
                .distinct()
                .sorted()
                .toList();
        if (!unmatched.isEmpty()) {
            throw new IllegalArgumentException(
                    "the policy names %s%s, which no %s of this model matches; use the model that it was made for, or paths such as %s"
                            .formatted(
                                    String.join(", ", unmatched.subList(0, Math.min(unmatched.size(), 5))),
                                    unmatched.size() > 5 ? " and %d more".formatted(unmatched.size() - 5) : "",
                                    kind,
                                    candidates.stream()
                                            .max(Comparator.comparingInt(String::length))
                                            .map(path -> "'" + path + "'")
                                            .orElse("those of Layers.all")));
        }
    }
}
