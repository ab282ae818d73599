package dev.mezzo.models.internal.folder;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.mezzo.io.Output;
import dev.mezzo.io.spi.OwnFiles;
import dev.mezzo.text.json.Field;
import dev.mezzo.text.json.JsonFile;
import java.io.IOException;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** The folder that a model is read from, with its config. */
public final class ModelFolder {
    public static final String CONFIG = "config.json";
    public static final String WEIGHTS = "model.safetensors";
    public static final String GENERATION_CONFIG = "generation_config.json";
    public static final String TOKENIZER = "tokenizer.json";
    public static final String TOKENIZER_CONFIG = "tokenizer_config.json";
    public static final String SPECIAL_TOKENS = "special_tokens_map.json";

    public static final String ADAPTER_CONFIG = "adapter_config.json";
    private static final String PICKLED_WEIGHTS = "pytorch_model.bin";
    private static final String MORE_TEMPLATES = "additional_chat_templates";

    /** The files that go with any model's weights and config. */
    public static final List<String> COMPANIONS = List.of(
            TOKENIZER,
            TOKENIZER_CONFIG,
            SPECIAL_TOKENS,
            "added_tokens.json",
            "vocab.txt",
            "vocab.json",
            "merges.txt",
            "tokenizer.model",
            "sentencepiece.bpe.model",
            "chat_template.jinja",
            "chat_template.json",
            GENERATION_CONFIG);

    /** Tells a model's JSON files from any other program's. */
    private static final Pattern TYPICAL_FIELD = Pattern.compile("""
            "( added_tokens\\w* | tokenizer_class | model_max_length | max_seq_length | do_lower_case | transformer_task
             | (bos|eos|pad|unk|cls)_token(_id)? | transformers_version | sentence_transformers[\\w.]* )"
            """, Pattern.COMMENTS);

    /** A config with twenty thousand labels takes 2 MiB. */
    private static final int MAX_CONFIG_MEBIBYTES = 16;

    /** The largest tokenizers take 33 MiB. */
    private static final int MAX_COMPANION_MEBIBYTES = 128;

    private final Path path;
    private final Config config;

    public ModelFolder(Path path) throws IOException {
        if (!Files.exists(path)) {
            throw new NoSuchFileException(
                    path.toString(), null, "no such folder; Hub.find looks up a model by its name");
        }
        if (!Files.isDirectory(path)) {
            throw new FileSystemException(
                    path.toString(), null, "is a file; pass the model's folder, which has " + CONFIG);
        }
        Output.recover(path);
        this.path = path;
        if (has(ADAPTER_CONFIG)) {
            throw JsonFile.absent(path.resolve(ADAPTER_CONFIG))
                    .refusal(
                            "this folder holds an adapter; load the model that it was trained on, and then pass this folder to Lora.load");
        }
        if (!Files.exists(path.resolve(CONFIG))) {
            throw new FileSystemException(
                    path.toString(),
                    null,
                    "has no %s; pass a folder from transformers' save_pretrained or from 'mezzo pull'"
                            .formatted(CONFIG));
        }
        this.config = FolderFields.check(CONFIG, read(path.resolve(CONFIG)));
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

    /** Older models have these settings in config.json. */
    public Config generationConfig() throws IOException {
        return has(GENERATION_CONFIG) ? optional(GENERATION_CONFIG) : config;
    }

    /** Returns the ids under a name such as "eos_token_id". The config for generation overrides the model's. */
    public long[] tokens(String name) throws IOException {
        long[] ids = generationConfig().tokens(name);
        return ids.length > 0 ? ids : config.tokens(name);
    }

    /** Returns a file in the subfolder that a field names, unless that leads away from the model's own files. */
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

    /** Returns the file of weights in the subfolder that a field names, as {@link #inside} does. */
    public Path weightsInside(Field subfolder) throws IOException {
        String name = subfolder.text();
        boolean pickled = OwnFiles.staysInside(name) && !has(name + "/" + WEIGHTS) && has(name + "/" + PICKLED_WEIGHTS);
        return inside(subfolder, pickled ? PICKLED_WEIGHTS : WEIGHTS);
    }

    private boolean owns(Path file) throws IOException {
        return Files.isRegularFile(file) && OwnFiles.belongsWith(file, path.resolve(CONFIG));
    }

    /** Returns the contents of the tokenizer's files and the config for generation, by their names. */
    public Map<String, byte[]> companions() throws IOException {
        List<String> names = new ArrayList<>(COMPANIONS);
        if (Files.isDirectory(path.resolve(MORE_TEMPLATES))) {
            try (Stream<Path> templates = Files.list(path.resolve(MORE_TEMPLATES))) {
                templates
                        .map(template -> MORE_TEMPLATES + "/" + template.getFileName())
                        .filter(name -> name.endsWith(".jinja"))
                        .forEach(names::add);
            }
        }
        return contents(names);
    }

    /** Returns the contents of those files that exist, so that the model can be saved after this folder has gone. */
    public Map<String, byte[]> contents(List<String> names) throws IOException {
        Map<String, byte[]> contents = new TreeMap<>();
        long room = (long) MAX_COMPANION_MEBIBYTES << 20;
        for (String name : names) {
            Path file = path.resolve(name);
            if (!Files.isRegularFile(file) || !(owns(file) || name.endsWith(".json"))) {
                continue;
            }
            room -= Files.size(file);
            if (room < 0) {
                throw JsonFile.absent(file)
                        .refusal(
                                "takes the files beside the weights over their limit of %d MiB; check that it is the model's"
                                        .formatted(MAX_COMPANION_MEBIBYTES));
            }
            byte[] bytes = Files.readAllBytes(file);
            // A link could put any file of this machine into a folder that is then published.
            if (owns(file)
                    || TYPICAL_FIELD.matcher(new String(bytes, ISO_8859_1)).find()) {
                contents.put(name, bytes);
            }
        }
        return contents;
    }
}
