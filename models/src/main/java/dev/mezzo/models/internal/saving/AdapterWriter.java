package dev.mezzo.models.internal.saving;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.mezzo.io.Output;
import dev.mezzo.io.Safetensors;
import dev.mezzo.models.internal.folder.ModelFolder;
import dev.mezzo.models.internal.transformer.Adapter;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Layers;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Writes a model's adapters as PEFT does, with the other parameters that learn. */
public final class AdapterWriter {
    static final String WEIGHTS = "adapter_model.safetensors";
    static final String PICKLED_WEIGHTS = "adapter_model.bin";
    static final String PREFIX = "base_model.model.";

    /** The key in the metadata for a classifier's labels, which PEFT does not store. */
    static final String LABELS = "labels";

    private static final Pattern CACHED =
            Pattern.compile(".*[/\\\\]models--([^/\\\\]+)[/\\\\]snapshots[/\\\\][^/\\\\]+");

    private final Layer model;
    private final Map<String, Adapter> adapters = new LinkedHashMap<>();
    private final Set<String> saved = new LinkedHashSet<>();
    private final ObjectNode config = JsonNodeFactory.instance.objectNode().put("peft_type", "LORA");
    private final Map<String, String> metadata = new TreeMap<>(Map.of("format", "pt"));

    /** The parameters of a classifier's {@code head} are saved even if they are frozen, since the base model may lack them. */
    public AdapterWriter(Layer model, Set<Layer> head) {
        this.model = model;
        Map<String, Layer> layers = Layers.all(model);
        layers.forEach((path, layer) -> {
            if (layer instanceof Adapter adapter) {
                adapters.put(path, adapter);
            }
        });
        model.namedParameters().forEach((name, parameter) -> {
            boolean inHead = head.contains(layers.get(layerOf(name))) && name.equals(Adapter.mergedName(name));
            if (Adapter.isOwn(name) || parameter.requiresGrad() || inHead) {
                saved.add(name);
            }
        });
    }

    static String layerOf(String parameter) {
        return parameter.substring(0, Math.max(parameter.lastIndexOf('.'), 0));
    }

    static String describe(List<String> labels) {
        ArrayNode list = JsonNodeFactory.instance.arrayNode();
        labels.forEach(list::add);
        return list.toString();
    }

    /** Says what PEFT needs to find the base model, and to pick its class, of which {@code architecture} is the name. */
    public void describeBase(Path folder, String architecture, List<String> labels) {
        Matcher cached = CACHED.matcher(folder.toString());
        config.put(
                "base_model_name_or_path", cached.matches() ? cached.group(1).replace("--", "/") : folder.toString());
        config.put("task_type", task(architecture));
        if (!labels.isEmpty()) {
            metadata.put(LABELS, describe(labels));
        }
    }

    private static String task(String architecture) {
        if (architecture.endsWith("Classification")) {
            return architecture.endsWith("TokenClassification") ? "TOKEN_CLS" : "SEQ_CLS";
        }
        return architecture.contains("CausalLM") || architecture.contains("LMHead")
                ? "CAUSAL_LM"
                : "FEATURE_EXTRACTION";
    }

    public void write(Path folder) throws IOException {
        Map<String, Tensor> tensors = new TreeMap<>();
        model.namedParameters().forEach((name, parameter) -> {
            if (saved.contains(name)) {
                WeightCheck.requireFinite(name, parameter);
                tensors.put(PREFIX + name, parameter);
            }
        });
        describeAdapters();
        describeWholeLayers();
        if (Files.exists(folder.resolve(ModelFolder.CONFIG))) {
            throw new FileSystemException(
                    folder.toString(),
                    null,
                    "holds a model, which the adapter would replace; save it in a folder of its own");
        }
        Output.to(folder)
                .withOverwrite(true)
                .withModelFiles(ModelFolder.ADAPTER_CONFIG)
                .writeFolder(draft -> {
                    // A tokenizer beside the old adapter would go with it, and nothing here takes its place.
                    for (String name : ModelFolder.COMPANIONS) {
                        if (Files.isRegularFile(folder.resolve(name), LinkOption.NOFOLLOW_LINKS)) {
                            Files.copy(folder.resolve(name), draft.resolve(name));
                        }
                    }
                    Safetensors.save(draft.resolve(WEIGHTS), tensors, metadata);
                    new FolderWriter(draft).json(ModelFolder.ADAPTER_CONFIG, config);
                });
    }

    private void describeAdapters() {
        Adapter first = adapters.values().iterator().next();
        config.put("r", first.rank());
        putAlpha(config, "lora_alpha", first);
        config.put("lora_dropout", first.dropout()).put("bias", "none").put("inference_mode", true);
        config.put("fan_in_fan_out", Adapter.isTransposed(first));
        ArrayNode targets = config.putArray("target_modules");
        ObjectNode ranks = config.putObject("rank_pattern");
        ObjectNode alphas = config.putObject("alpha_pattern");
        adapters.forEach((path, adapter) -> {
            targets.add(path);
            if (adapter.rank() != first.rank()) {
                ranks.put("^" + path, adapter.rank());
            }
            if (alpha(adapter) != alpha(first)) {
                putAlpha(alphas, "^" + path, adapter);
            }
        });
    }

    private static double alpha(Adapter adapter) {
        return adapter.scale() * (double) adapter.rank();
    }

    /** Some servers take only an integer. */
    private static void putAlpha(ObjectNode object, String key, Adapter adapter) {
        double alpha = alpha(adapter);
        if (alpha == (int) alpha) {
            object.put(key, (int) alpha);
        } else {
            object.put(key, alpha);
        }
    }

    /** Names the outermost layers of which every parameter is saved. PEFT loads other parameters too, but leaves them frozen. */
    private void describeWholeLayers() {
        ArrayNode whole = config.putArray("modules_to_save");
        Set<String> names = model.namedParameters().keySet();
        Set<String> found = new LinkedHashSet<>();
        for (String name : saved) {
            String outermost = null;
            for (String path = layerOf(name); isWhole(path, names); path = layerOf(path)) {
                outermost = path;
            }
            if (outermost != null && found.add(outermost)) {
                whole.add(outermost);
            }
        }
        if (found.isEmpty()) {
            config.putNull("modules_to_save");
        }
    }

    private boolean isWhole(String path, Set<String> names) {
        String start = path + ".";
        return !path.isEmpty()
                && Adapter.mergedName(start).equals(start)
                && names.stream()
                        .filter(name -> name.startsWith(start))
                        .allMatch(name -> saved.contains(name) && !Adapter.isOwn(name));
    }
}
