package dev.mezzo.models.internal.folder;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import dev.mezzo.io.TensorFile;
import dev.mezzo.io.TensorStream;
import dev.mezzo.tensor.Tensor;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** Writes a model as a folder that transformers loads. Each file is replaced only by a complete one. */
public final class FolderWriter {
    public static final String WEIGHTS = "model.safetensors";

    private static final String TOKENIZER = "tokenizer.json";

    /** The files that go with a model unchanged. */
    private static final List<String> COMPANIONS = List.of(
            TOKENIZER,
            "tokenizer_config.json",
            "special_tokens_map.json",
            "added_tokens.json",
            "vocab.txt",
            "vocab.json",
            "merges.txt",
            "tokenizer.model",
            "chat_template.jinja",
            "generation_config.json");

    private final ModelFolder source;
    private final Path target;

    public FolderWriter(ModelFolder source, Path target) throws IOException {
        if (Files.exists(target) && !Files.isDirectory(target)) {
            throw new FileSystemException(target.toString(), null, "is a file; name a folder to save the model in");
        }
        this.source = source;
        this.target = Files.createDirectories(target);
    }

    public void weights(String subfolder, Map<String, TensorStream> tensors) throws IOException {
        boolean scaled = tensors.keySet().stream().anyMatch(name -> name.endsWith("weight_scale"));
        Path file = Files.createDirectories(target.resolve(subfolder)).resolve(WEIGHTS);
        // A link leads to a file that other folders share, as in Hugging Face's cache.
        if (Files.isSymbolicLink(file)) {
            throw new FileSystemException(
                    file.toString(),
                    null,
                    "is a link, so saving would change another folder's model; save in a new folder");
        }
        TensorFile.write(file, tensors, Quantization.metadata(scaled));
    }

    /** Returns the transpose of a matrix, which is held only while its pieces are asked for. */
    public static TensorStream transposed(TensorStream matrix) {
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

    public void config(JsonNode config) throws IOException {
        replace(ModelFolder.CONFIG, new ByteArrayInputStream((config.toPrettyString() + "\n").getBytes(UTF_8)));
    }

    public void companions() throws IOException {
        if (!Files.isDirectory(source.path())) {
            throw new NoSuchFileException(
                    source.path().toString(),
                    null,
                    "is gone, so %s has the weights and the config but no tokenizer; copy its files there"
                            .formatted(target));
        }
        for (String name : COMPANIONS) {
            carryOver(name);
        }
    }

    /** Copies one of the source's files. If it has none, one in the target would describe another model, and goes. */
    public void carryOver(String name) throws IOException {
        Path file = source.path().resolve(name);
        if (Files.isSameFile(source.path(), target)) {
            return;
        }
        // A link could put any file of this machine into a folder that is then published.
        if (source.owns(file)
                || (name.equals(TOKENIZER)
                        && source.has(name)
                        && source.tokenizer().vocabularySize() > 0)) {
            try (InputStream in = Files.newInputStream(file)) {
                replace(name, in);
            }
        } else {
            remove(name);
        }
    }

    public void remove(String name) throws IOException {
        Files.deleteIfExists(target.resolve(name));
    }

    private void replace(String name, InputStream content) throws IOException {
        Path file = target.resolve(name);
        Files.createDirectories(Objects.requireNonNull(file.toAbsolutePath().getParent()));
        Path draft = file.resolveSibling("." + file.getFileName() + ".draft");
        Files.copy(content, draft, StandardCopyOption.REPLACE_EXISTING);
        Files.move(draft, file, StandardCopyOption.ATOMIC_MOVE);
    }
}
