package dev.mezzo.models.internal.saving;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.mezzo.amp.Policy;
import dev.mezzo.io.Output;
import dev.mezzo.io.TensorStream;
import dev.mezzo.models.internal.family.DecoderFamily;
import dev.mezzo.models.internal.family.Family;
import dev.mezzo.models.internal.family.Loading;
import dev.mezzo.models.internal.folder.ModelFolder;
import dev.mezzo.models.internal.folder.Quantization;
import dev.mezzo.models.internal.folder.StoredWeights;
import dev.mezzo.models.internal.folder.WeightPlan;
import dev.mezzo.models.internal.texts.CalibrationTexts;
import dev.mezzo.models.internal.texts.SentenceModules;
import dev.mezzo.models.internal.transformer.Adapter;
import dev.mezzo.models.internal.transformer.Part;
import dev.mezzo.models.internal.transformer.Transformer;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Layers;
import dev.mezzo.nn.NarrowableLayer;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.ScaledTensor;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.text.Tokenizer;
import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.UnaryOperator;

/** Writes a model's folder again, with the matrices that loading narrows as scaled ones, and all else as it is. */
public final class FolderNarrowing {
    private FolderNarrowing() {}

    /** Returns how many matrices are scaled. */
    public static int write(Loading loading, Output output, List<String> samples) throws IOException {
        ModelFolder folder = loading.folder();
        StoredWeights weights = loading.root().weights();
        Transformer body = loading.bodyUnderHead();
        ObjectNode config = (ObjectNode) folder.config().root().copy();
        languageHead(loading, body);
        Map<String, ScaledTensor> scaled = scaledLayers(loading);
        if (!samples.isEmpty()) {
            Map<String, ScaledTensor> calibrated = Loading.run(
                    folder.path(),
                    new WeightPlan(null, null, Policy.standard()),
                    wide -> calibrated(wide, scaled, samples));
            scaled.putAll(calibrated);
        }
        if (scaled.containsKey(Family.LM_HEAD)) {
            // transformers cannot tie a scaled head, so both it and the table are stored.
            config.put("tie_word_embeddings", false);
        }
        Quantization.describe(scaled, loading.family().prefix(), config);
        Map<String, TensorStream> tensors = weights.rewritten(scaled);
        SentenceModules modules = SentenceModules.followTheTransformer(folder)
                ? new SentenceModules(loading, body.width().value())
                : null;
        output.writeFolder(draft -> {
            FolderWriter writer = new FolderWriter(draft);
            writer.weights("", tensors);
            writer.files(folder.companions());
            writer.files(folder.contents(SentenceModules.FILES));
            if (modules != null) {
                ModelWriter.writeModules(writer, modules, state(loading), scaledLayers(loading));
            }
            writer.json(ModelFolder.CONFIG, config);
        });
        int count = Set.copyOf(scaled.values()).size();
        loading.root().top().values().forEach(Layer::free);
        return count;
    }

    /** Loads a decoder's head, if the folder has one. */
    private static UnaryOperator<Tensor> languageHead(Loading loading, Transformer body) throws IOException {
        return loading.family() instanceof DecoderFamily decoder
                        && (loading.root().has(Family.LM_HEAD) || tiesHead(loading, decoder))
                ? decoder.languageHead(loading.root(), body)::forward
                : UnaryOperator.identity();
    }

    /** Narrows again, to suit some texts, those of the scaled matrices that the folder has wide. */
    private static Map<String, ScaledTensor> calibrated(
            Loading wide, Map<String, ScaledTensor> scaled, List<String> samples) throws IOException {
        Transformer body = wide.bodyUnderHead();
        UnaryOperator<Tensor> head = languageHead(wide, body);
        Part model = new Part();
        wide.root().top().forEach(model::add);
        Map<String, NarrowableLayer> layers = Layers.narrowable(model);
        layers.entrySet()
                .removeIf(layer -> layer.getValue().scaledWeight() != null || !scaled.containsKey(layer.getKey()));
        Map<NarrowableLayer, ScaledFormat> formats = new LinkedHashMap<>();
        layers.forEach((path, layer) ->
                formats.put(layer, Objects.requireNonNull(scaled.get(path)).format()));
        Map<NarrowableLayer, ScaledTensor> narrowed = CalibrationTexts.of(
                        samples,
                        Tokenizer.from(wide.folder().path()),
                        body.positions(),
                        inputs -> model.run(() -> head.apply(body.atAllPlaces(inputs))))
                .narrowed(model, formats);
        narrowed.values().stream().distinct().forEach(ScaledTensor::keep);
        model.free();
        Map<String, ScaledTensor> byPath = new HashMap<>();
        layers.forEach((path, layer) -> byPath.put(path, narrowed.get(layer)));
        return byPath;
    }

    private static boolean tiesHead(Loading loading, DecoderFamily decoder) throws IOException {
        Field classes = loading.folder().config().get("architectures");
        return decoder.tiesHead()
                && (!classes.isPresent()
                        || classes.list().isEmpty()
                        || classes.list().getFirst().text().matches(".*(CausalLM|HeadModel|HeadsModel)"));
    }

    private static Map<String, ScaledTensor> scaledLayers(Loading loading) {
        Map<String, ScaledTensor> scaled = new HashMap<>();
        loading.root()
                .top()
                .forEach((top, layer) -> Adapter.scaledLayers(layer)
                        .forEach((path, weight) -> scaled.put(path.isEmpty() ? top : top + "." + path, weight)));
        return scaled;
    }

    private static Map<String, TensorStream> state(Loading loading) {
        Map<String, TensorStream> state = new HashMap<>();
        loading.root()
                .top()
                .forEach((top, layer) ->
                        layer.state().forEach((name, tensor) -> state.put(top + "." + name, TensorStream.of(tensor))));
        return state;
    }
}
