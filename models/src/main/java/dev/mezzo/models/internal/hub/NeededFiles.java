package dev.mezzo.models.internal.hub;

import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Picks what Mezzo reads from a repository's files, which often hold the same weights in several formats. */
final class NeededFiles {
    static final String ADAPTER_CONFIG = "adapter_config.json";

    private static final Pattern COMPANION = Pattern.compile("""
            ( config | generation_config | adapter_config | tokenizer | tokenizer_config | special_tokens_map | added_tokens
            | vocab | chat_template | modules | config_sentence_transformers | sentence_[\\w-]+_config | model_index ) \\.json
            | vocab\\.txt | merges\\.txt | ( tokenizer | spiece | sentencepiece\\.bpe ) \\.model
            | chat_template\\.jinja | additional_chat_templates/[\\w.-]+\\.jinja
            """, Pattern.COMMENTS);

    /** The first that a folder has is taken. */
    private static final List<String> WEIGHTS = Stream.of(
                    "model.safetensors",
                    "diffusion_pytorch_model.safetensors",
                    "pytorch_model.bin",
                    "diffusion_pytorch_model.bin")
            .flatMap(name -> Stream.of(name, name + ".index.json"))
            .toList();

    private static final List<String> ADAPTERS = List.of("adapter_model.safetensors", "adapter_model.bin");

    private final Set<String> offered;
    private final JsonSource source;
    private final Set<String> chosen = new TreeSet<>();
    private boolean hasWeights;

    /** Fetches a file that names other files. */
    interface JsonSource {
        Field read(String name) throws IOException;
    }

    NeededFiles(Set<String> offered, JsonSource source) throws IOException {
        this.offered = offered;
        this.source = source;
        addFolder("");
        addFolder("unet/");
        if (offered.contains("modules.json")) {
            for (Field module : source.read("modules.json").list(0, 100)) {
                String path = module.get("path").textOr("");
                if (!path.isEmpty()) {
                    addFolder(safe(module.get("path")) + "/");
                }
            }
        }
        if (!hasWeights && ADAPTERS.stream().noneMatch(chosen::contains)) {
            throw new IOException("it has neither model.safetensors nor pytorch_model.bin, whole or in shards;"
                    + " pull the original model, rather than a copy in GGUF or ONNX");
        }
    }

    Set<String> names() {
        return chosen;
    }

    /** Whether it has only an adapter, and so needs another model's weights. */
    boolean needsBase() {
        return chosen.contains(ADAPTER_CONFIG) && WEIGHTS.stream().noneMatch(chosen::contains);
    }

    private void addFolder(String prefix) throws IOException {
        offered.stream()
                .filter(name -> name.startsWith(prefix) && CachedRepository.isSafe(name))
                .filter(name ->
                        COMPANION.matcher(name.substring(prefix.length())).matches())
                .forEach(chosen::add);
        first(prefix, ADAPTERS).ifPresent(chosen::add);
        Optional<String> weights = first(prefix, WEIGHTS);
        if (weights.isPresent()) {
            hasWeights = true;
            chosen.add(weights.get());
            if (weights.get().endsWith(".json")) {
                addShards(prefix, source.read(weights.get()).get("weight_map"));
            }
        }
    }

    private Optional<String> first(String prefix, List<String> names) {
        return names.stream().map(prefix::concat).filter(offered::contains).findFirst();
    }

    private void addShards(String prefix, Field shards) throws IOException {
        for (String tensor : shards.names()) {
            String name = prefix + safe(shards.get(tensor));
            if (!offered.contains(name)) {
                throw shards.get(tensor)
                        .refusal("the model has no file %s; tell its owner".formatted(Field.quote(name)));
            }
            chosen.add(name);
        }
    }

    private static String safe(Field path) throws IOException {
        if (!CachedRepository.isSafe(path.text())) {
            throw path.mismatch("a plain name inside the model's folder");
        }
        return path.text();
    }
}
