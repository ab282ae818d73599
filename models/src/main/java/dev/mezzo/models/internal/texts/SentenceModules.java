package dev.mezzo.models.internal.texts;

import dev.mezzo.io.TensorStream;
import dev.mezzo.models.internal.family.Loading;
import dev.mezzo.models.internal.folder.Config;
import dev.mezzo.models.internal.folder.FolderWriter;
import dev.mezzo.models.internal.folder.ModelFolder;
import dev.mezzo.models.internal.folder.Size;
import dev.mezzo.models.internal.folder.StoredWeights;
import dev.mezzo.nn.Dropout;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Linear;
import dev.mezzo.tensor.ScaledTensor;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.text.internal.json.Field;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;

/** What follows the transformer in a sentence-transformers folder. In any other, it is the mean, normalised. */
public final class SentenceModules {
    public static final String LIST = "modules.json";

    private static final int MAX_MODULES = 32;
    private static final String CONFIG = "config.json";
    private static final Map<String, UnaryOperator<Tensor>> ACTIVATIONS = Map.of(
            "Identity",
            UnaryOperator.identity(),
            "Tanh",
            Tensor::tanh,
            "ReLU",
            Tensor::relu,
            "GELU",
            Tensor::gelu,
            "SiLU",
            Tensor::silu,
            "Sigmoid",
            Tensor::sigmoid);

    private enum Step {
        DENSE,
        NORMALIZE,
        DROPOUT
    }

    private final List<UnaryOperator<Tensor>> steps = new ArrayList<>();
    private final List<String> configs = new ArrayList<>();

    /** The subfolder of each dense layer, by the path that the layer has in the model. */
    private final Map<String, String> denseFolders = new LinkedHashMap<>();

    private List<Pooling> pooling = List.of(Pooling.MEAN);
    private boolean poolsPrompt = true;
    private long width;

    public SentenceModules(Loading loading, long tokenWidth) throws IOException {
        ModelFolder folder = loading.folder();
        width = tokenWidth;
        if (!folder.has(LIST)) {
            steps.add(x -> x.normalize(-1));
            return;
        }
        List<Field> modules = folder.list(LIST).list(2, MAX_MODULES);
        choose(modules.get(0), Map.of("Transformer", true));
        new Config(modules.get(0)).require("path", "");
        choose(modules.get(1), Map.of("Pooling", true));
        Config config = configOf(folder, modules.get(1));
        pooling = Pooling.read(config);
        poolsPrompt = config.flag("include_prompt", true);
        width *= pooling.size();
        for (int i = 2; i < modules.size(); i++) {
            switch (choose(
                    modules.get(i),
                    Map.of("Dense", Step.DENSE, "Normalize", Step.NORMALIZE, "Dropout", Step.DROPOUT))) {
                case DENSE -> addDense(loading, modules.get(i), i + "_Dense");
                case NORMALIZE -> steps.add(x -> x.normalize(-1));
                case DROPOUT -> {
                    Layer dropout = new Dropout(
                            configOf(folder, modules.get(i)).fraction("dropout", 0.2),
                            loading.root().random());
                    steps.add(loading.root().add(i + "_Dropout", dropout)::forward);
                }
            }
        }
    }

    /** The classes have moved between Python packages, and kept their names. */
    private static <T> T choose(Field module, Map<String, T> options) throws IOException {
        String type = module.type();
        return Config.choose(
                module.get("type"), type.startsWith("sentence_transformers.") ? simpleName(type) : type, options);
    }

    private static String simpleName(String pythonClass) {
        return pythonClass.substring(pythonClass.lastIndexOf('.') + 1);
    }

    private Config configOf(ModelFolder folder, Field module) throws IOException {
        Config config = ModelFolder.read(folder.inside(module.get("path"), CONFIG));
        configs.add(module.get("path").text() + "/" + CONFIG);
        return config;
    }

    private void addDense(Loading loading, Field module, String name) throws IOException {
        ModelFolder folder = loading.folder();
        Config config = configOf(folder, module);
        config.requireUnset("use_residual");
        config.require("module_input_name", "sentence_embedding");
        Size in = config.size("in_features");
        Size out = config.size("out_features");
        if (in.value() != width) {
            throw config.get("in_features").mismatch(width + ", the width before it,");
        }
        UnaryOperator<Tensor> activation = Config.choose(
                config.get("activation_function"), simpleName(config.text("activation_function", "Tanh")), ACTIVATIONS);
        Path subfolder = folder.path().resolve(module.get("path").text());
        StoredWeights.refusePickles(subfolder);
        folder.inside(module.get("path"), FolderWriter.WEIGHTS);
        try (StoredWeights weights = new StoredWeights(subfolder, config, "linear", loading.plan())) {
            ScaledTensor scaled = weights.readScaled("weight", List.of(name + ".linear"), out, in, false, false);
            Tensor bias = config.flag("bias", true) ? weights.read("bias", out) : null;
            Layer linear = loading.root()
                    .add(
                            name + ".linear",
                            scaled == null
                                    ? new Linear(weights.read("weight", out, in), bias)
                                    : new Linear(scaled, bias));
            steps.add(x -> activation.apply(linear.forward(x)));
        }
        denseFolders.put(name, module.get("path").text());
        width = out.value();
    }

    public int width() {
        return (int) width;
    }

    /** Returns a vector for each row, of which the first {@code promptLength} tokens are a prompt. */
    public Tensor apply(Tensor hidden, Tensor present, int promptLength) {
        Tensor pooled = poolsPrompt
                ? present
                : present.logicalAnd(Tensor.arange(hidden.size(1)).ge(promptLength));
        Tensor x = Tensor.cat(
                pooling.stream().map(way -> way.apply(hidden, pooled)).toList(), 1);
        for (UnaryOperator<Tensor> step : steps) {
            x = step.apply(x);
        }
        return x;
    }

    /** Writes the modules, and takes their tensors out of the model's {@code state}. */
    public void save(FolderWriter writer, Map<String, TensorStream> state) throws IOException {
        for (Map.Entry<String, String> dense : denseFolders.entrySet()) {
            Map<String, TensorStream> own = new LinkedHashMap<>();
            for (String name : List.of("linear.weight", "linear.weight_packed", "linear.weight_scale", "linear.bias")) {
                own.computeIfAbsent(name, _ -> state.remove(dense.getKey() + "." + name));
            }
            writer.weights(dense.getValue(), own);
        }
        for (String name : configs) {
            writer.carryOver(name);
        }
        for (String name : List.of(LIST, Prompts.SETTINGS, Prompts.TRANSFORMER_SETTINGS)) {
            writer.carryOver(name);
        }
    }
}
