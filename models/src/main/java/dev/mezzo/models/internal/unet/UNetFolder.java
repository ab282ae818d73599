package dev.mezzo.models.internal.unet;

import dev.mezzo.amp.Autocast;
import dev.mezzo.amp.Policy;
import dev.mezzo.io.Output;
import dev.mezzo.io.TensorFile;
import dev.mezzo.models.internal.folder.Config;
import dev.mezzo.models.internal.folder.ModelFolder;
import dev.mezzo.models.internal.folder.StoredWeights;
import dev.mezzo.models.internal.folder.WeightPlan;
import dev.mezzo.models.internal.saving.FolderWriter;
import dev.mezzo.models.internal.transformer.Adapter;
import dev.mezzo.nn.Layer;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import java.io.IOException;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** Reads and writes a UNet's folder as diffusers lays it out. */
public final class UNetFolder {
    private static final String STEM = "diffusion_pytorch_model";
    private static final String WEIGHTS = STEM + ".safetensors";

    /** In the order of preference. */
    private static final List<String> READABLE = List.of(
            WEIGHTS,
            WEIGHTS + ".index.json",
            STEM + ".fp16.safetensors",
            WEIGHTS + ".index.fp16.json",
            STEM + ".bin",
            STEM + ".bin.index.json",
            STEM + ".fp16.bin");

    private UNetFolder() {}

    public static UNetBody read(Path given) throws IOException {
        if (!Files.isDirectory(given)) {
            throw new NoSuchFileException(given.toString(), null, "no such folder; pass a UNet's or a pipeline's");
        }
        Path folder = Files.isDirectory(given.resolve("unet")) ? given.resolve("unet") : given;
        Output.recover(folder);
        if (!Files.exists(folder.resolve(ModelFolder.CONFIG))) {
            throw refusal(folder, "has no config.json; pass a folder from diffusers' save_pretrained");
        }
        Config fields = ModelFolder.read(folder.resolve(ModelFolder.CONFIG));
        UNetConfig config = UNetConfig.of(fields);
        WeightPlan asStored = new WeightPlan(null, null, Policy.standard());
        try (StoredWeights weights = new StoredWeights(weightsIn(folder), fields, "unet", asStored);
                var _ = MemoryScope.open();
                var _ = Autocast.off()) {
            UNetBody body = UNetBody.of(config, ParameterSource.stored(weights), Generator.seeded(0));
            try {
                weights.requireAllRead();
            } catch (IOException e) {
                body.top().values().forEach(Layer::free);
                throw e;
            }
            return body;
        }
    }

    private static Path weightsIn(Path folder) throws IOException {
        return READABLE.stream()
                .map(folder::resolve)
                .filter(Files::exists)
                .findFirst()
                .orElseThrow(() -> refusal(folder, "has no %s; download the whole model".formatted(WEIGHTS)));
    }

    /** Replaces every variant of the weights that is there, so that no library loads a stale one. */
    public static void write(Path folder, UNetConfig config, Layer model) throws IOException {
        String[] variants = READABLE.toArray(String[]::new);
        Output.recover(folder);
        // As in Hugging Face's cache, whose snapshots must stay what was downloaded.
        if (Stream.of(variants).map(folder::resolve).anyMatch(Files::isSymbolicLink)) {
            throw refusal(folder, "its weights are a link, and not the model's own file; save in a new folder");
        }
        Output.to(folder).withOverwrite(true).withModelFiles(variants).writeFolder(draft -> {
            try (var _ = MemoryScope.open();
                    var _ = Autocast.off()) {
                TensorFile.write(draft.resolve(WEIGHTS), Adapter.mergedState(model), Map.of("format", "pt"));
                new FolderWriter(draft).json(ModelFolder.CONFIG, config.json());
            }
        });
    }

    private static IOException refusal(Path folder, String reason) {
        return new FileSystemException(folder.toString(), null, reason);
    }
}
