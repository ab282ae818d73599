package dev.mezzo.models;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.mezzo.models.internal.saving.AdapterReader;
import dev.mezzo.models.internal.saving.AdapterWriter;
import dev.mezzo.models.internal.transformer.Adapter;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Layers;
import dev.mezzo.nn.Linear;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.ScaledTensor;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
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
        Set<Layer> inBlocks = inBlocks(model);
        Map<String, Layer> layers = Layers.all(model);
        addTo(model, path -> inBlocks.contains(layers.get(path)), rank, 2.0 * rank, random);
        head(model).forEach(layer -> layer.requiresGrad(true));
    }

    private static Set<Layer> inBlocks(Pretrained model) {
        return model.body.blocks().stream()
                .flatMap(block -> Layers.all(block.part()).values().stream())
                .collect(Collectors.toSet());
    }

    /** Returns the linear layers with which a model classifies texts or tokens, if it does. */
    private static Set<Layer> head(Layer model) {
        if (!(model instanceof Pretrained pretrained)
                || !architecture(pretrained).endsWith("Classification")) {
            return Set.of();
        }
        Set<Layer> inBlocks = inBlocks(pretrained);
        return Layers.all(model).values().stream()
                .filter(layer -> layer instanceof Linear && !inBlocks.contains(layer))
                .collect(Collectors.toSet());
    }

    private static String architecture(Pretrained model) {
        ObjectNode config = model.config();
        model.describe(config);
        return config.path("architectures").path(0).asText();
    }

    private static List<String> labels(Layer model) {
        return switch (model) {
            case Classifier classifier -> classifier.labels();
            case TokenClassifier classifier -> classifier.labels();
            default -> List.of();
        };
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
        requireNone("Lora.addTo", model);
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

    /**
     * Gives a model the adapters in a folder from {@link #save} or from PEFT, and any other parameters that were trained with them. All
     * else is frozen, but for a classifier's new head. If the folder is refused, the model is as it was.
     *
     * @throws IOException naming the file and the field or tensor, if the adapter is damaged, is not supported or is another model's
     */
    public static void load(Layer model, Path folder) throws IOException {
        requireNone("Lora.load", model);
        if (model instanceof Pretrained pretrained) {
            AdapterReader.read(folder, model, pretrained.family.prefix(), labels(model), pretrained.generator());
        } else {
            AdapterReader.read(folder, model, "", List.of(), Generator.seeded(0));
        }
        if (model instanceof Classifier classifier) {
            classifier.drawn.forEach(layer -> layer.requiresGrad(true));
        }
    }

    /**
     * Writes a model's adapters as PEFT does, with a classifier's head and every other parameter that is not frozen. It replaces an
     * adapter that is in the folder, whole or not at all, and refuses any other folder that is not empty.
     */
    public static void save(Layer model, Path folder) throws IOException {
        if (!isIn(model)) {
            throw new IllegalStateException(
                    "Lora.save: the model has no adapters; call Lora.addTo first, or save the whole model");
        }
        AdapterWriter writer = new AdapterWriter(model, head(model));
        if (model instanceof Pretrained pretrained) {
            writer.describeBase(pretrained.source, architecture(pretrained), labels(model));
        }
        writer.write(folder);
    }

    private static void requireNone(String operation, Layer model) {
        if (isIn(model)) {
            throw new IllegalStateException(operation + ": the model has adapters already; call Lora.merge first");
        }
    }

    static boolean isIn(Layer model) {
        return Layers.all(model).values().stream().anyMatch(Adapter.class::isInstance);
    }
}
