package dev.mezzo.nn;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.ScaledTensor;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.hooks.Affine;
import dev.mezzo.tensor.internal.hooks.Leaves;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Narrows the weights of a model's chosen layers. */
final class Narrower {
    private final Layer model;
    private final ScaledFormat format;

    /** So that tied weights stay tied. */
    private final IdentityHashMap<Tensor, ScaledTensor> narrowed = new IdentityHashMap<>();

    /** How many names each parameter still has. */
    private final IdentityHashMap<Tensor, Integer> names = new IdentityHashMap<>();

    Narrower(Layer model, ScaledFormat format) {
        this.model = model;
        this.format = format;
        model.namedParameters().values().forEach(parameter -> names.merge(parameter, 1, Integer::sum));
    }

    void narrow(Predicate<String> chosen) {
        Map<String, Layer> targets = Layers.all(model);
        targets.entrySet().removeIf(layer -> wideWeight(layer.getValue()) == null || !chosen.test(layer.getKey()));
        if (targets.isEmpty()) {
            throw new IllegalArgumentException(
                    "Layers.narrow: no linear layer or embedding with a wide weight was chosen; choose among the paths of Layers.all");
        }
        Map<String, Tensor> weights = new LinkedHashMap<>();
        targets.forEach(
                (path, layer) -> weights.put(path, requireNarrowable(path, Objects.requireNonNull(wideWeight(layer)))));
        weights.forEach((path, wide) -> {
            try (var _ = MemoryScope.open()) {
                narrow(path, Objects.requireNonNull(targets.get(path)), wide);
            }
            // One at a time, so that narrowing never takes much more memory than the model had.
            if (names.merge(wide, -1, Integer::sum) == 0) {
                wide.free();
            }
        });
    }

    private static @Nullable Weight weightOf(Layer layer) {
        return layer instanceof Linear linear ? linear.weight : layer instanceof Embedding table ? table.weight : null;
    }

    private static @Nullable Tensor wideWeight(Layer layer) {
        Weight weight = weightOf(layer);
        return layer instanceof Affine affine
                ? affine.transposedWeight()
                : weight == null || weight.scaled() != null ? null : weight.wide();
    }

    private static Tensor requireNarrowable(String path, Tensor weight) {
        if (weight.dtype() == DType.F64 || !Leaves.isFinite(weight)) {
            throw new IllegalArgumentException(
                    "Layers.narrow: the weight of '%s' is F64 or not finite; cast the model to F32, or leave that layer out"
                            .formatted(path));
        }
        return weight;
    }

    private void narrow(String path, Layer layer, Tensor wide) {
        if (layer instanceof Affine affine) {
            boolean learns = affine.bias().requiresGrad();
            Layers.replace(
                    model, path, new Linear(ScaledTensor.of(wide.detach().transpose(0, 1), format), affine.bias()));
            affine.bias().requiresGrad(learns);
        } else {
            Objects.requireNonNull(weightOf(layer))
                    .narrowTo(narrowed.computeIfAbsent(wide, _ -> ScaledTensor.of(wide, format)));
        }
    }
}
