package dev.mezzo.models.internal.texts;

import dev.mezzo.models.internal.folder.Config;
import dev.mezzo.models.internal.folder.ModelFolder;
import dev.mezzo.text.internal.json.Field;
import java.io.IOException;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;

/** How a sentence-transformers folder prepares a text for its tokenizer. */
public record Prompts(Map<String, String> byName, String usual, boolean strips, boolean lowers, int maxLength) {
    static final String SETTINGS = "config_sentence_transformers.json";
    static final String TRANSFORMER_SETTINGS = "sentence_bert_config.json";

    public static Prompts read(ModelFolder folder, TextEncoder encoder, int positions) throws IOException {
        Config settings = folder.optional(SETTINGS);
        Config transformer = folder.optional(TRANSFORMER_SETTINGS);
        if (settings.get("truncate_dim").isPresent()) {
            throw settings.get("truncate_dim").refusal("is not supported; remove it, and cut the vectors yourself");
        }
        Map<String, String> byName = new TreeMap<>();
        Config prompts = new Config(settings.get("prompts"));
        for (String name : prompts.root().isPresent() ? prompts.root().names() : List.<String>of()) {
            byName.put(name, prompts.text(name, ""));
        }
        Field usual = settings.get("default_prompt_name");
        if (usual.isPresent() && !byName.containsKey(usual.text())) {
            throw usual.mismatch("one of the prompts");
        }
        return new Prompts(
                Collections.unmodifiableMap(byName),
                usual.isPresent() ? byName.getOrDefault(usual.text(), "") : "",
                folder.has(SentenceModules.LIST),
                transformer.flag("do_lower_case", false),
                (int) Math.min(
                        positions,
                        transformer
                                .size("max_seq_length", encoder.maxLength(positions))
                                .value()));
    }

    public String prepare(String prompt, String text) {
        String joined = strips ? (prompt + text).strip() : prompt + text;
        return lowers ? joined.toLowerCase(Locale.ROOT) : joined;
    }
}
