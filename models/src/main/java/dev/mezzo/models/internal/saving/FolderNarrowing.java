package dev.mezzo.models.internal.saving;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.mezzo.io.Output;
import dev.mezzo.io.TensorStream;
import dev.mezzo.models.internal.family.DecoderFamily;
import dev.mezzo.models.internal.family.Family;
import dev.mezzo.models.internal.family.Loading;
import dev.mezzo.models.internal.folder.ModelFolder;
import dev.mezzo.models.internal.folder.Quantization;
import dev.mezzo.models.internal.folder.StoredWeights;
import dev.mezzo.models.internal.texts.SentenceModules;
import dev.mezzo.models.internal.transformer.Adapter;
import dev.mezzo.models.internal.transformer.Transformer;
import dev.mezzo.nn.Layer;
import dev.mezzo.tensor.ScaledTensor;
import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;

/** Writes a model's folder again, with the matrices that loading narrows as scaled ones, and all else as it is. */
public final class FolderNarrowing {
    private FolderNarrowing() {}

    /** Returns how many matrices are scaled. */
    public static int write(Loading loading, Output output) throws IOException {
        ModelFolder folder = loading.folder();
        StoredWeights weights = loading.root().weights();
        Transformer body = loading.bodyUnderHead();
        ObjectNode config = (ObjectNode) folder.config().root().copy();
        if (loading.family() instanceof DecoderFamily decoder
                && (loading.root().has(Family.LM_HEAD) || tiesHead(loading, decoder))) {
            decoder.languageHead(loading.root(), body);
        }
        Map<String, ScaledTensor> scaled = scaledLayers(loading);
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
