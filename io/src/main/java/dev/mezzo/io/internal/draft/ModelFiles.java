package dev.mezzo.io.internal.draft;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Tells the files that transformers and sentence-transformers read as a model from a user's others in its folder. */
public final class ModelFiles {
    /** No library loads a model without it, so it is the first to go and the last to come. */
    static final String CONFIG = "config.json";

    private static final Pattern WEIGHTS = Pattern.compile("""
            ( model | pytorch_model | tf_model | flax_model | rust_model | adapter_model )
            ( \\.(fp|bf)\\d+ )? ( -\\d+-of-\\d+ )?
            \\.( safetensors | bin | h5 | msgpack | ot ) ( \\.index (\\.\\w+)? \\.json )?
            """, Pattern.COMMENTS);

    private static final Pattern SETTINGS = Pattern.compile("""
            ( (generation | tokenizer | adapter | preprocessor | processor | quantize | sentence_[\\w-]+) _ )? config\\.json
            | ( config_sentence_transformers | modules | special_tokens_map | added_tokens | tekken )\\.json
            | tokenizer\\.(json | model) | vocab\\.(txt | json) | merges\\.txt | (spiece | sentencepiece\\.bpe)\\.model
            | chat_template\\.(jinja | json)
            """, Pattern.COMMENTS);

    /** A module of sentence-transformers, such as 1_Pooling, holds files that are named as a model's are. */
    private static final Pattern MODULE = Pattern.compile("\\d+_[A-Z][A-Za-z]+");

    /** Exported copies of the weights, and more chat templates. */
    private static final Pattern OTHERS = Pattern.compile(
            "onnx/model.*\\.onnx(_data)?|openvino/openvino_model.*\\.(xml|bin)|additional_chat_templates/.*\\.jinja");

    /** What a system or a save leaves in a folder that its user would call empty. */
    private static final Pattern LITTER =
            Pattern.compile("\\.DS_Store|Thumbs\\.db|desktop\\.ini|lost\\+found|\\.gitkeep|mezzo-.*\\.tmp|"
                    + Pattern.quote(FolderDraft.NAME));

    private ModelFiles() {}

    public static boolean isEmpty(Path folder) throws IOException {
        return names(folder).stream().allMatch(LITTER.asMatchPredicate());
    }

    /** Any program may have a config.json, so that alone is no model. */
    public static boolean holdsModel(Path folder, List<String> extraFiles) throws IOException {
        List<String> names = names(folder);
        return (names.contains(CONFIG) && names.stream().anyMatch(WEIGHTS.asMatchPredicate()))
                || extraFiles.stream().anyMatch(names::contains);
    }

    public static boolean isWeights(Path name) {
        return WEIGHTS.matcher(String.valueOf(name.getFileName())).matches();
    }

    /** Returns the model's files, relative to its folder. */
    public static Set<Path> in(Path folder, List<String> extraFiles) throws IOException {
        Set<Path> files = new TreeSet<>();
        for (String name : names(folder)) {
            Path entry = folder.resolve(name);
            if (!Files.isDirectory(entry, NOFOLLOW_LINKS)) {
                if (isStandard(name) || extraFiles.contains(name)) {
                    files.add(folder.relativize(entry));
                }
            } else if (Files.isReadable(entry)) {
                boolean module = MODULE.matcher(name).matches();
                names(entry).stream()
                        .filter(inner -> module
                                ? isStandard(inner)
                                : OTHERS.matcher(name + "/" + inner).matches())
                        .forEach(inner -> files.add(folder.relativize(entry.resolve(inner))));
            }
        }
        return files;
    }

    private static boolean isStandard(String name) {
        return WEIGHTS.matcher(name).matches() || SETTINGS.matcher(name).matches();
    }

    private static List<String> names(Path folder) throws IOException {
        try (Stream<Path> entries = Files.list(folder)) {
            return entries.map(entry -> String.valueOf(entry.getFileName())).toList();
        }
    }
}
