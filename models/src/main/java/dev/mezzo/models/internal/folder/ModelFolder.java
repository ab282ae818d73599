package dev.mezzo.models.internal.folder;

import dev.mezzo.io.internal.OwnFiles;
import dev.mezzo.text.Tokenizer;
import dev.mezzo.text.internal.json.Field;
import dev.mezzo.text.internal.json.JsonFile;
import java.io.IOException;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/** The folder that a model came from, with its config and its tokenizer. */
public final class ModelFolder {
    static final String CONFIG = "config.json";

    /** A config with twenty thousand labels has two. */
    private static final int MAX_CONFIG_MEBIBYTES = 16;

    private final Path path;
    private final Config config;
    private @Nullable Tokenizer tokenizer;

    public ModelFolder(Path path) throws IOException {
        if (!Files.exists(path)) {
            throw new NoSuchFileException(
                    path.toString(), null, "no such folder; Hub.find looks up a model by its name");
        }
        if (!Files.isDirectory(path)) {
            throw new FileSystemException(
                    path.toString(), null, "is a file; pass the model's folder, which has " + CONFIG);
        }
        if (!Files.exists(path.resolve(CONFIG))) {
            String advice = Files.exists(path.resolve("adapter_config.json"))
                    ? "it holds an adapter alone, so merge that into its model with peft's merge_and_unload"
                    : "pass a folder from transformers' save_pretrained or from 'hf download'";
            throw new FileSystemException(path.toString(), null, "has no %s; %s".formatted(CONFIG, advice));
        }
        this.path = path;
        this.config = read(path.resolve(CONFIG));
    }

    public Path path() {
        return path;
    }

    public Config config() {
        return config;
    }

    public static Config read(Path file) throws IOException {
        return new Config(JsonFile.read(file, MAX_CONFIG_MEBIBYTES).object());
    }

    /** Reads a file that a model may lack, and which then has no fields. */
    public Config optional(String name) throws IOException {
        return has(name) ? read(path.resolve(name)) : new Config(JsonFile.absent(path.resolve(name)));
    }

    /** Reads a file that holds a list. */
    public Field list(String name) throws IOException {
        return JsonFile.read(path.resolve(name), MAX_CONFIG_MEBIBYTES);
    }

    public boolean has(String name) {
        return Files.exists(path.resolve(name), LinkOption.NOFOLLOW_LINKS);
    }

    /** Returns a file in the folder that a field names, unless that leads away from the model's own files. */
    public Path inside(Field subfolder, String name) throws IOException {
        if (!OwnFiles.staysInside(subfolder.text())) {
            throw subfolder.mismatch("a folder inside the model's");
        }
        Path file = path.resolve(subfolder.text()).resolve(name);
        if (!Files.exists(file)) {
            throw subfolder.refusal(
                    "%s has no %s; download the whole model".formatted(Field.quote(subfolder.text()), name));
        }
        if (!owns(file)) {
            throw subfolder.refusal(
                    "its %s is a link to a file outside the model's folder; copy the file into it".formatted(name));
        }
        return file;
    }

    boolean owns(Path file) throws IOException {
        return Files.isRegularFile(file) && OwnFiles.belongsWith(file, path.resolve(CONFIG));
    }

    /** Reads the tokenizer at its first use, so that a model without one still runs on ids. */
    public synchronized Tokenizer tokenizer() throws IOException {
        if (tokenizer == null) {
            tokenizer = Tokenizer.from(path);
        }
        return tokenizer;
    }

    /** Returns the ids under a name such as "eos_token_id". The config for generation comes before the model's. */
    public long[] tokens(String name) throws IOException {
        long[] ids = optional("generation_config.json").tokens(name);
        return ids.length > 0 ? ids : config.tokens(name);
    }
}
