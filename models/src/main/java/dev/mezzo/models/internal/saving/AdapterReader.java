package dev.mezzo.models.internal.saving;

import dev.mezzo.amp.Autocast;
import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.io.Output;
import dev.mezzo.io.TensorFile;
import dev.mezzo.models.internal.folder.ModelFolder;
import dev.mezzo.models.internal.folder.Size;
import dev.mezzo.models.internal.transformer.Adapter;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Layers;
import dev.mezzo.nn.Linear;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.text.json.Field;
import dev.mezzo.text.json.JsonFile;
import java.io.IOException;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Puts the adapters of a folder from PEFT into a model. It reads and checks everything before it changes anything. */
public final class AdapterReader {
    private static final Pattern THIN = Pattern.compile("(.+)\\.lora_[AB]\\.weight");
    private static final Pattern WRAPPED = Pattern.compile("\\.(original_module|modules_to_save)\\.");

    private final Layer model;
    private final String prefix;
    private final AdapterConfig config;
    private final TensorFile file;
    private final Map<String, Layer> layers;
    private final Map<String, Tensor> parameters;

    private final Map<String, ThinMatrices> adapters = new LinkedHashMap<>();

    /** The parameters that were trained whole, by their names in the model. */
    private final Map<String, Tensor> replaced = new LinkedHashMap<>();

    private record ThinMatrices(Tensor down, Tensor up, double scale) {}

    private AdapterReader(Layer model, String prefix, AdapterConfig config, TensorFile file) {
        this.model = model;
        this.prefix = prefix + ".";
        this.config = config;
        this.file = file;
        this.layers = Layers.all(model);
        this.parameters = model.namedParameters();
    }

    /**
     * Loads the folder.
     *
     * @param prefix the path of the transformer under a head, which either the folder or the model may lack
     * @param labels those of a classifier, or none
     * @param random what dropout draws from
     */
    public static void read(Path folder, Layer model, String prefix, List<String> labels, Generator random)
            throws IOException {
        if (Files.isDirectory(folder)) {
            Output.recover(folder);
        }
        AdapterConfig config = new AdapterConfig(fileIn(folder, ModelFolder.ADAPTER_CONFIG));
        try (TensorFile file = TensorFile.open(fileIn(folder, AdapterWriter.WEIGHTS, AdapterWriter.PICKLED_WEIGHTS));
                var _ = MemoryScope.open();
                var _ = Autocast.off();
                var _ = Autograd.off()) {
            AdapterReader reader = new AdapterReader(model, prefix, config, file);
            reader.check(labels);
            reader.apply(random);
        }
    }

    private static Path fileIn(Path folder, String... names) throws IOException {
        return Stream.of(names)
                .map(folder::resolve)
                .filter(Files::exists)
                .findFirst()
                .orElseThrow(() -> new FileSystemException(
                        folder.toString(),
                        null,
                        "is no folder with %s; pass one from Lora.save or from PEFT's save_pretrained"
                                .formatted(names[0])));
    }

    private void check(List<String> labels) throws IOException {
        String trainedFor = file.metadata().get(AdapterWriter.LABELS);
        if (trainedFor != null && !labels.isEmpty() && !trainedFor.equals(AdapterWriter.describe(labels))) {
            throw refusal(
                    "its head was trained for the labels %s, and the model has %s; pass those to Classifier.forLabels"
                            .formatted(Field.quote(trainedFor), Field.quote(AdapterWriter.describe(labels))));
        }
        for (String stored : file.names()) {
            if (isUnused(stored)) {
                continue;
            }
            Matcher thin = THIN.matcher(stored);
            if (thin.matches()) {
                readAdapter(thin.group(1));
            } else if (stored.contains("lora_")) {
                throw refusal(
                        "%s is not supported, only the lora_A and lora_B of linear layers; merge the adapter in PEFT"
                                .formatted(Field.quote(stored)));
            } else {
                String name = find(Adapter.mergedName(stored), parameters, "wide parameter");
                replaced.put(
                        name,
                        read(
                                stored,
                                Objects.requireNonNull(parameters.get(name)).shape()));
            }
        }
        if (adapters.isEmpty()) {
            throw refusal("it holds no lora_A or lora_B; pass a LoRA adapter");
        }
    }

    /** With biases, PEFT stores those of a wrapped layer again. And transformers gives a pooler to any bare encoder. */
    private boolean isUnused(String stored) {
        Matcher wrapped = WRAPPED.matcher(stored);
        return wrapped.find()
                ? file.names().contains(wrapped.replaceFirst("."))
                : plain(stored).startsWith("pooler.")
                        && layers.keySet().stream().noneMatch(path -> path.contains("pooler"));
    }

    private void readAdapter(String stored) throws IOException {
        String path = find(stored, layers, "layer");
        if (adapters.containsKey(path)) {
            return;
        }
        if (!(layers.get(path) instanceof Linear base) || path.isEmpty()) {
            throw refusal("%s is no linear layer, and only those take adapters; merge the adapter in PEFT"
                    .formatted(Field.quote(path)));
        }
        Size rank = config.rank(plain(stored));
        String down = stored + ".lora_A.weight";
        if (file.names().contains(down)
                && file.shape(down).rank() == 2
                && file.shape(down).size(0) != rank.value()) {
            throw config.root()
                    .refusal("%s is %d, but %s has the shape %s; check that both files are of one adapter"
                            .formatted(rank.source(), rank.value(), Field.quote(down), file.shape(down)));
        }
        Shape sizes = Adapter.outputsAndInputs(base);
        adapters.put(
                path,
                new ThinMatrices(
                        read(down, Shape.of(rank.value(), sizes.size(1))).to(DType.F32),
                        read(stored + ".lora_B.weight", Shape.of(sizes.size(0), rank.value()))
                                .to(DType.F32),
                        config.scale(plain(stored))));
    }

    private static String plain(String stored) {
        return stored.startsWith(AdapterWriter.PREFIX) ? stored.substring(AdapterWriter.PREFIX.length()) : stored;
    }

    private String find(String stored, Map<String, ?> named, String kind) throws IOException {
        String name = plain(stored);
        return Stream.of(name, prefix + name, name.startsWith(prefix) ? name.substring(prefix.length()) : name)
                .filter(named::containsKey)
                .findFirst()
                .orElseThrow(() -> refusal(
                        "the model has no %s %s; load the model that the adapter was trained on, with the same kind of head"
                                .formatted(kind, Field.quote(name))));
    }

    private Tensor read(String stored, Shape shape) throws IOException {
        if (!file.names().contains(stored)) {
            throw refusal("it lacks %s; download the adapter again".formatted(Field.quote(stored)));
        }
        if (!file.canRead(stored)
                || !file.dtype(stored).isFloating()
                || !file.shape(stored).equals(shape)) {
            throw refusal("%s is %s %s, and the model needs floats %s; load the model that the adapter was trained on"
                    .formatted(Field.quote(stored), file.typeName(stored), file.shape(stored), shape));
        }
        Tensor values = file.read(stored);
        if (values.to(DType.F32).isFinite().all().item() == 0) {
            throw refusal(
                    "%s is not finite; use an adapter whose training did not diverge".formatted(Field.quote(stored)));
        }
        return values;
    }

    private IOException refusal(String reason) {
        return JsonFile.absent(file.paths().getFirst()).refusal(reason);
    }

    private void apply(Generator random) {
        model.requiresGrad(false);
        untie();
        replaced.forEach(this::replace);
        adapters.forEach((path, thin) -> {
            Layer base = Objects.requireNonNull(Layers.all(model).get(path));
            Layers.replace(model, path, new Adapter(base, thin.down, thin.up, thin.scale, config.dropout(), random));
        });
    }

    /** PEFT trains a copy of a tied weight, so the head and the table of tokens part. */
    private void untie() {
        List<Tensor> changing = replaced.keySet().stream().map(parameters::get).toList();
        layers.forEach((path, layer) -> {
            if (layer instanceof Linear linear
                    && linear.scaledWeight() == null
                    && changing.contains(linear.weight())
                    && Collections.frequency(model.namedParameters().values(), linear.weight()) > 1) {
                Tensor copy = Tensor.zeros(
                                linear.weight().dtype(), linear.weight().shape().toArray())
                        .copyInPlace(linear.weight());
                Layer own = linear.isTransposed()
                        ? Linear.transposed(copy, linear.bias())
                        : new Linear(copy, linear.bias());
                own.requiresGrad(false);
                Layers.replace(model, path, own);
            }
        });
    }

    private void replace(String name, Tensor values) {
        Layer owner = Objects.requireNonNull(Layers.all(model).get(AdapterWriter.layerOf(name)));
        DType held = Objects.requireNonNull(model.namedParameters().get(name)).dtype();
        // bf16 would round away much of what was learned.
        if (held != values.dtype() && held.byteSize() < Float.BYTES) {
            owner.to(DType.F32);
        }
        Objects.requireNonNull(model.namedParameters().get(name))
                .copyInPlace(values)
                .requiresGrad(true);
    }
}
