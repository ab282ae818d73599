package dev.mezzo.models.internal.texts;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.mezzo.io.spi.OwnFiles;
import dev.mezzo.models.internal.family.Loading;
import dev.mezzo.models.internal.folder.Config;
import dev.mezzo.models.internal.folder.FolderFields;
import dev.mezzo.models.internal.folder.ModelFolder;
import dev.mezzo.models.internal.folder.Size;
import dev.mezzo.models.internal.folder.StoredWeights;
import dev.mezzo.nn.Dropout;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Linear;
import dev.mezzo.tensor.ScaledTensor;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/** What follows the transformer in a sentence-transformers folder. In any other, it is the mean, normalised. */
public final class SentenceModules {
    static final String LIST = "modules.json";
    static final String SETTINGS = "config_sentence_transformers.json";

    /** Early versions named this file after the model's family. */
    static final List<String> TRANSFORMER_SETTINGS = Stream.of(
                    "bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet")
            .map("sentence_%s_config.json"::formatted)
            .toList();

    /** The files of sentence-transformers beside the model's own. */
    public static final List<String> FILES = Stream.concat(Stream.of(LIST, SETTINGS), TRANSFORMER_SETTINGS.stream())
            .toList();

    private static final int MAX_MODULES = 32;
    private static final String DEFAULT_LIST = """
            [
              {"idx": 0, "name": "0", "path": "", "type": "sentence_transformers.models.Transformer"},
              {"idx": 1, "name": "1", "path": "1_Pooling", "type": "sentence_transformers.models.Pooling"},
              {"idx": 2, "name": "2", "path": "2_Normalize", "type": "sentence_transformers.models.Normalize"}
            ]
            """;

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

    private enum ModuleType {
        DENSE,
        NORMALIZE,
        DROPOUT
    }

    private final List<UnaryOperator<Tensor>> steps = new ArrayList<>();
    private final Map<String, byte[]> files = new TreeMap<>();
    private final Map<String, String> denseFolders = new LinkedHashMap<>();
    private List<PoolingMode> pooling = List.of(PoolingMode.MEAN);
    private boolean poolsPrompt = true;
    private long width;

    public SentenceModules(Loading loading, long tokenWidth) throws IOException {
        ModelFolder folder = loading.folder();
        width = tokenWidth;
        if (!folder.has(LIST)) {
            steps.add(x -> x.normalize(-1));
            // Left to itself, sentence-transformers would not normalise, and would take a decoder's last token.
            files.put(LIST, DEFAULT_LIST.getBytes(UTF_8));
            files.put(
                    "1_Pooling/config.json",
                    "{\"word_embedding_dimension\": %s, \"pooling_mode_mean_tokens\": true}\n"
                            .formatted(width)
                            .getBytes(UTF_8));
            return;
        }
        Config settings = FolderFields.check(SETTINGS, folder.optional(SETTINGS));
        List<Field> modules = folder.list(LIST).list(2, MAX_MODULES);
        files.putAll(folder.contents(FILES));
        choose(modules.get(0), Map.of("Transformer", true));
        if (!new Config(modules.get(0)).text("path", "").isEmpty()) {
            throw modules.get(0).get("path").mismatch("empty, for a transformer in the model's own folder,");
        }
        choose(modules.get(1), Map.of("Pooling", true));
        Config config = configOf(folder, modules.get(1));
        pooling = PoolingMode.read(config);
        poolsPrompt = config.flag("include_prompt", true);
        width *= pooling.size();
        for (int i = 2; i < modules.size(); i++) {
            add(loading, modules.get(i), i);
        }
        long kept = settings.size("truncate_dim", width).value();
        if (kept < width) {
            steps.add(x -> x.slice(1, 0, kept));
            width = kept;
        }
    }

    /** Returns the {@link #width} that a folder's modules will have, from their configs alone. */
    public static int widthIn(ModelFolder folder, long tokenWidth) throws IOException {
        if (!folder.has(LIST)) {
            return (int) tokenWidth;
        }
        long width = tokenWidth;
        for (Field module : folder.list(LIST).list(2, MAX_MODULES)) {
            String type = simpleName(module.type());
            if (type.equals("Pooling") || type.equals("Dense")) {
                Config config = ModelFolder.read(folder.inside(module.get("path"), ModelFolder.CONFIG));
                width = type.equals("Dense")
                        ? config.size("out_features").value()
                        : width * PoolingMode.read(config).size();
            }
        }
        return (int) Math.min(
                width, folder.optional(SETTINGS).size("truncate_dim", width).value());
    }

    /** Tells whether a folder lists any modules after its transformer. That of a cross-encoder lists none. */
    public static boolean followTheTransformer(ModelFolder folder) throws IOException {
        return folder.has(LIST) && folder.list(LIST).list().size() > 1;
    }

    private void add(Loading loading, Field module, int index) throws IOException {
        ModelFolder folder = loading.folder();
        switch (choose(
                module,
                Map.of("Dense", ModuleType.DENSE, "Normalize", ModuleType.NORMALIZE, "Dropout", ModuleType.DROPOUT))) {
            case DENSE -> addDense(loading, module, index + "_Dense");
            case NORMALIZE -> {
                String path = module.get("path").text();
                if (OwnFiles.staysInside(path) && folder.has(path + "/" + ModelFolder.CONFIG)) {
                    configOf(folder, module);
                }
                steps.add(x -> x.normalize(-1));
            }
            case DROPOUT -> {
                Layer dropout = new Dropout(
                        configOf(folder, module).fraction("dropout", 0.2),
                        loading.root().random());
                steps.add(loading.root().add(index + "_Dropout", dropout)::forward);
            }
        }
    }

    /** The classes have moved between Python packages, and kept their names. */
    private static <T> T choose(Field module, Map<String, T> options) throws IOException {
        String type = module.type();
        return Config.choose(
                module.get("type"), type.startsWith("sentence_transformers.") ? simpleName(type) : type, options);
    }

    /** Returns the function of a class in torch.nn, which a field names. */
    static UnaryOperator<Tensor> activation(Field field, String pythonClass) throws IOException {
        return Config.choose(
                field, pythonClass.startsWith("torch.") ? simpleName(pythonClass) : pythonClass, ACTIVATIONS);
    }

    private static String simpleName(String pythonClass) {
        return pythonClass.substring(pythonClass.lastIndexOf('.') + 1);
    }

    private Config configOf(ModelFolder folder, Field module) throws IOException {
        Config config = ModelFolder.read(folder.inside(module.get("path"), ModelFolder.CONFIG));
        files.putAll(folder.contents(List.of(module.get("path").text() + "/" + ModelFolder.CONFIG)));
        return FolderFields.check(simpleName(module.type()), config);
    }

    private void addDense(Loading loading, Field module, String name) throws IOException {
        ModelFolder folder = loading.folder();
        Config config = configOf(folder, module);
        Size in = config.size("in_features");
        Size out = config.size("out_features");
        if (in.value() != width) {
            throw config.get("in_features").mismatch(width + ", the width before it,");
        }
        UnaryOperator<Tensor> activation =
                activation(config.get("activation_function"), config.text("activation_function", "torch.nn.Tanh"));
        Path file = folder.weightsInside(module.get("path"));
        try (StoredWeights weights = new StoredWeights(file, config, "linear", loading.plan())) {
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
        Tensor pooled = poolsPrompt || promptLength == 0
                ? present
                : present.logicalAnd(Tensor.arange(hidden.size(1)).ge(promptLength));
        Tensor x = Tensor.cat(
                pooling.stream().map(way -> way.apply(hidden, pooled)).toList(), 1);
        for (UnaryOperator<Tensor> step : steps) {
            x = step.apply(x);
        }
        return x;
    }

    /** Returns the contents of the files that describe the modules, by their paths in the folder. */
    public Map<String, byte[]> files() {
        return files;
    }

    /** Returns the subfolder of each dense module, by the path that the module has in the model. */
    public Map<String, String> denseFolders() {
        return denseFolders;
    }
}
