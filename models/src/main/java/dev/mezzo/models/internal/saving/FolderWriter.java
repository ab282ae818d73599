package dev.mezzo.models.internal.saving;

import com.fasterxml.jackson.core.json.JsonWriteFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectWriter;
import dev.mezzo.io.TensorFile;
import dev.mezzo.io.TensorStream;
import dev.mezzo.models.internal.folder.ModelFolder;
import dev.mezzo.models.internal.folder.Quantization;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Objects;

/** Fills the empty draft of a model's folder, which {@code Output} then puts in place whole. */
public record FolderWriter(Path draft) {
    /** Python reads and writes Infinity without quotes. */
    private static final ObjectWriter JSON =
            new ObjectMapper().writerWithDefaultPrettyPrinter().without(JsonWriteFeature.WRITE_NAN_AS_STRINGS);

    public void weights(String subfolder, Map<String, TensorStream> tensors) throws IOException {
        boolean scaled = tensors.keySet().stream().anyMatch(name -> name.endsWith("weight_scale"));
        TensorFile.write(
                Files.createDirectories(draft.resolve(subfolder)).resolve(ModelFolder.WEIGHTS),
                tensors,
                Quantization.metadata(scaled));
    }

    public void json(String name, JsonNode content) throws IOException {
        Files.writeString(draft.resolve(name), JSON.writeValueAsString(content) + "\n");
    }

    public void files(Map<String, byte[]> contents) throws IOException {
        for (Map.Entry<String, byte[]> content : contents.entrySet()) {
            Path file = draft.resolve(content.getKey());
            Files.createDirectories(Objects.requireNonNull(file.getParent()));
            Files.write(file, content.getValue());
        }
    }
}
