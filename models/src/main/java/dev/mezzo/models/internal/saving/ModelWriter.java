package dev.mezzo.models.internal.saving;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.mezzo.amp.Autocast;
import dev.mezzo.core.DType;
import dev.mezzo.io.Output;
import dev.mezzo.io.TensorStream;
import dev.mezzo.models.internal.family.Family;
import dev.mezzo.models.internal.family.Loading;
import dev.mezzo.models.internal.folder.Config;
import dev.mezzo.models.internal.folder.ModelFolder;
import dev.mezzo.models.internal.folder.Quantization;
import dev.mezzo.models.internal.texts.SentenceModules;
import dev.mezzo.models.internal.texts.TextEncoder;
import dev.mezzo.models.internal.transformer.Adapter;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Layers;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.ScaledTensor;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Saves a loaded model. It holds all that it needs of the model's first folder. */
public final class ModelWriter {
    private final Layer model;
    private final Family family;
    private final Config config;
    private final Map<String, byte[]> companions;
    private final BatchSettings batchSettings;

    private final WeightCheck weights;

    public ModelWriter(Layer model, Loading loading, TextEncoder encoder) throws IOException {
        this.model = model;
        this.family = loading.family();
        this.config = loading.folder().config();
        this.companions = loading.folder().companions();
        this.batchSettings = new BatchSettings(loading.folder(), encoder, companions.keySet());
        this.weights = new WeightCheck(model);
    }

    /** Returns a copy of the config, for the model to name its class in. */
    public ObjectNode newConfig() {
        return (ObjectNode) config.root().copy();
    }

    public void write(Output output, ObjectNode described, @Nullable SentenceModules modules) throws IOException {
        weights.requireSavable();
        output.writeFolder(draft -> {
            try (var _ = MemoryScope.open();
                    var _ = Autocast.off()) {
                FolderWriter writer = new FolderWriter(draft);
                Map<String, ScaledTensor> scaled = Adapter.scaledLayers(model);
                scaled.keySet().removeIf(path -> !Adapter.mergedName(path + ".").equals(path + "."));
                Map<String, TensorStream> tensors = tensors(scaled);
                describeWeights(tensors, described);
                if (modules != null) {
                    writeModules(writer, modules, tensors, scaled);
                }
                scaled.forEach((layer, matrix) -> Quantization.store(layer + ".weight", matrix, tensors));
                Quantization.describe(scaled, family.prefix(), described);
                writer.weights("", tensors);
                writer.files(companions);
                batchSettings.write(writer, described);
                writer.json(ModelFolder.CONFIG, described);
            }
        });
    }

    /** Returns the tensors as transformers stores them. A wide head that is tied is left out. A scaled one is not, since transformers cannot tie it. */
    private Map<String, TensorStream> tensors(Map<String, ScaledTensor> scaled) {
        Map<String, TensorStream> tensors = Adapter.mergedState(model);
        Map<String, Tensor> parameters = model.namedParameters();
        Tensor head = parameters.remove(Family.LM_HEAD + ".weight");
        if (head != null && parameters.containsValue(head)) {
            tensors.remove(Family.LM_HEAD + ".weight");
        }
        Layers.all(model).forEach((path, layer) -> {
            if (family.transposes(path) && !scaled.containsKey(path) && !Adapter.isTransposed(layer)) {
                tensors.computeIfPresent(path + ".weight", (_, weight) -> transposed(weight));
            }
        });
        return tensors;
    }

    /** Returns the transpose of a matrix, which is held only while its pieces are asked for. */
    private static TensorStream transposed(TensorStream matrix) {
        Tensor[] whole = new Tensor[1];
        Tensor frame = Tensor.zeros(matrix.dtype())
                .expand(matrix.shape().size(1), matrix.shape().size(0));
        return TensorStream.of(frame).map(matrix.dtype(), (piece, start) -> {
            if (start == 0) {
                whole[0] = matrix.toTensor().transpose(0, 1).flatten().persist();
            }
            Tensor part = whole[0].slice(0, start, start + piece.numel());
            if (start + piece.numel() == frame.numel()) {
                whole[0].free();
            }
            return part;
        });
    }

    private void describeWeights(Map<String, TensorStream> tensors, ObjectNode described) {
        if (Layers.children(model).containsKey(Family.LM_HEAD)) {
            described.put(
                    "tie_word_embeddings",
                    tensors.keySet().stream().noneMatch(name -> name.startsWith(Family.LM_HEAD)));
        }
        // transformers casts every weight to this dtype, so it must hold them all.
        Set<DType> dtypes = tensors.entrySet().stream()
                .filter(tensor -> !tensor.getKey().endsWith("weight_scale"))
                .map(tensor -> tensor.getValue().dtype())
                .filter(dtype -> dtype.byteSize() > 1)
                .collect(Collectors.toSet());
        String dtype = dtypes.contains(DType.F64)
                ? "float64"
                : dtypes.equals(Set.of(DType.F16))
                        ? "float16"
                        : dtypes.equals(Set.of(DType.BF16)) ? "bfloat16" : "float32";
        described.put("dtype", dtype).put("torch_dtype", dtype);
    }

    /** Moves the dense modules' weights out of {@code tensors}, into their own folders. sentence-transformers reads only wide ones. */
    static void writeModules(
            FolderWriter writer,
            SentenceModules modules,
            Map<String, TensorStream> tensors,
            Map<String, ScaledTensor> scaled)
            throws IOException {
        for (Map.Entry<String, String> dense : modules.denseFolders().entrySet()) {
            String layer = dense.getKey() + ".linear";
            Map<String, TensorStream> own = new LinkedHashMap<>();
            ScaledTensor narrow = scaled.remove(layer);
            own.computeIfAbsent(
                    "linear.weight",
                    _ -> narrow == null ? tensors.get(layer + ".weight") : TensorStream.of(narrow.toTensor()));
            own.computeIfAbsent("linear.bias", _ -> tensors.get(layer + ".bias"));
            tensors.keySet().removeIf(name -> name.startsWith(layer + "."));
            writer.weights(dense.getValue(), own);
        }
        writer.files(modules.files());
    }
}
