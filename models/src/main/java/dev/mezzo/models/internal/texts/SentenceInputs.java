package dev.mezzo.models.internal.texts;

import dev.mezzo.models.internal.folder.Config;
import dev.mezzo.models.internal.folder.FolderFields;
import dev.mezzo.models.internal.folder.ModelFolder;
import dev.mezzo.text.json.Field;
import dev.mezzo.text.json.JsonFile;
import java.io.IOException;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** How a sentence-transformers folder turns a text into tokens: its prompts, its case and its length. */
public final class SentenceInputs {
    private final TextEncoder encoder;
    private final Map<String, String> prompts = new TreeMap<>();
    private final String defaultPrompt;
    private final int maxLength;

    /** Where the folder lowers the case, this matches a special token, which stays as it is, or else a character as group 1. */
    private final @Nullable Pattern lowered;

    public SentenceInputs(ModelFolder folder, TextEncoder encoder, int positions) throws IOException {
        this.encoder = encoder;
        Config settings = settings(folder, List.of(SentenceModules.SETTINGS));
        Config texts = new Config(settings.get("prompts"));
        for (String name : texts.root().isPresent() ? texts.root().names() : List.<String>of()) {
            prompts.put(name, texts.text(name, ""));
        }
        Field chosen = settings.get("default_prompt_name");
        // sentence-transformers always has these two prompts, which are empty unless the folder sets them.
        if (chosen.isPresent()
                && !prompts.containsKey(chosen.text())
                && !chosen.text().matches("query|document")) {
            throw chosen.mismatch("one of the prompts");
        }
        defaultPrompt = chosen.isPresent() ? prompts.getOrDefault(chosen.text(), "") : "";
        Config transformer = FolderFields.check(
                SentenceModules.TRANSFORMER_SETTINGS.getFirst(),
                settings(folder, SentenceModules.TRANSFORMER_SETTINGS));
        maxLength = maxLength(transformer, positions);
        lowered = transformer.flag("do_lower_case", false) && encoder.hasTokenizer() ? specialTokenOrCharacter() : null;
    }

    /** Reads the first of some files that exists. Without a list of modules, sentence-transformers reads none. */
    private static Config settings(ModelFolder folder, List<String> names) throws IOException {
        return folder.has(SentenceModules.LIST)
                ? folder.optional(names.stream().filter(folder::has).findFirst().orElse(names.getFirst()))
                : new Config(JsonFile.absent(folder.path()));
    }

    private int maxLength(Config transformer, int positions) throws IOException {
        Field stated = Stream.of(
                        transformer.get("processing_kwargs").get("text").get("max_length"),
                        transformer.get("tokenizer_args").get("model_max_length"),
                        transformer.get("processor_kwargs").get("model_max_length"),
                        transformer.get("max_seq_length"))
                .filter(Field::isPresent)
                .findFirst()
                .orElse(null);
        return stated == null ? encoder.maxLength() : encoder.lengthIn(stated, positions);
    }

    private Pattern specialTokenOrCharacter() {
        return Pattern.compile(LongStream.range(0, encoder.tokenizer().vocabularySize())
                .filter(encoder::isSpecial)
                .mapToObj(id -> encoder.tokenizer().token(id).orElseThrow())
                .filter(token -> !token.equals(token.toLowerCase(Locale.ROOT)))
                .map(token -> Pattern.quote(token) + "|")
                .collect(Collectors.joining("", "", "([\\p{IsUppercase}\\p{IsTitlecase}])")));
    }

    public Map<String, String> prompts() {
        return Collections.unmodifiableMap(prompts);
    }

    public String defaultPrompt() {
        return defaultPrompt;
    }

    /** Returns the first of some prompts that the folder has, or else its default one. */
    public String promptNamed(String... names) {
        return Stream.of(names)
                .filter(prompts::containsKey)
                .findFirst()
                .map(prompts::get)
                .orElse(defaultPrompt);
    }

    public int maxLength() {
        return maxLength;
    }

    public Rows encode(List<String> texts, String prompt) {
        return encode(texts, prompt, maxLength);
    }

    /** Cuts the texts to so many tokens, if the folder's own limit is higher. */
    public Rows encode(List<String> texts, String prompt, int most) {
        return encoder.encode(texts, text -> inFoldersCase(prompt + text), Math.min(most, maxLength));
    }

    /** Lowers each character on its own, as the tokenizers library does, so a Greek word does not get a final sigma. */
    private String inFoldersCase(String text) {
        return lowered == null
                ? text
                : lowered.matcher(text)
                        .replaceAll(match -> Matcher.quoteReplacement(
                                match.group(1) == null
                                        ? match.group()
                                        : match.group().toLowerCase(Locale.ROOT)));
    }

    /** Counts a prompt's tokens and the special ones before them, as sentence-transformers does. */
    public int promptLength(String prompt) {
        if (prompt.isEmpty()) {
            return 0;
        }
        long[] ids = encode(List.of(""), prompt).ids().getFirst();
        return encoder.isSpecial(ids[ids.length - 1]) ? ids.length - 1 : ids.length;
    }
}
