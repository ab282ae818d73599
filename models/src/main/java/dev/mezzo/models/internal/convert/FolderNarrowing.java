package dev.mezzo.models.internal.convert;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.mezzo.amp.Policy;
import dev.mezzo.core.Rounding;
import dev.mezzo.io.TensorStream;
import dev.mezzo.models.internal.family.DecoderFamily;
import dev.mezzo.models.internal.family.Loading;
import dev.mezzo.models.internal.folder.FolderWriter;
import dev.mezzo.models.internal.folder.Quantization;
import dev.mezzo.models.internal.folder.StoredWeights;
import dev.mezzo.models.internal.folder.WeightPlan;
import dev.mezzo.models.internal.texts.SentenceModules;
import dev.mezzo.models.internal.transformer.Transformer;
import dev.mezzo.nn.Layer;
import dev.mezzo.tensor.ScaledFormat;
import java.io.IOException;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Predicate;

/** Writes a model's folder again, with the matrices that loading would narrow as scaled ones, and all else as it is. */
public final class FolderNarrowing {
    private FolderNarrowing() {}

    /** Returns how many matrices are scaled. Those whose stored names are {@code spared} stay as they are. */
    public static int run(Path source, Path target, ScaledFormat format, Rounding rounding, Predicate<String> spared)
            throws IOException {
        if (Files.exists(target) && Files.exists(source) && Files.isSameFile(source, target)) {
            throw new FileSystemException(
                    target.toString(),
                    null,
                    "is the model itself, whose wide weights would be lost; name a new folder");
        }
        return Loading.run(source, new WeightPlan(null, format, Policy.standard(), rounding, spared), loading -> {
            Transformer body = loading.bodyUnderHead();
            if (loading.family() instanceof DecoderFamily decoder
                    && loading.root().has("lm_head")) {
                decoder.languageHead(loading.root(), body);
            }
            write(loading, new SentenceModules(loading, body.width().value()), target);
            loading.root().top().values().forEach(Layer::free);
            return loading.root().weights().scaledLayers().size();
        });
    }

    private static void write(Loading loading, SentenceModules modules, Path target) throws IOException {
        StoredWeights weights = loading.root().weights();
        ObjectNode config = (ObjectNode) loading.folder().config().root().copy();
        Quantization.describe(weights.scaledLayers(), config);
        Map<String, TensorStream> loaded = new HashMap<>();
        loading.root()
                .top()
                .forEach((path, layer) -> layer.state()
                        .forEach((name, tensor) -> loaded.put(path + "." + name, TensorStream.of(tensor))));
        FolderWriter writer = new FolderWriter(loading.folder(), target);
        writer.weights("", weights.rewritten());
        modules.save(writer, loaded);
        writer.config(config);
        writer.companions();
    }
}
