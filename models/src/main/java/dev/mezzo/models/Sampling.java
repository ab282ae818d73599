package dev.mezzo.models;

import dev.mezzo.models.internal.texts.GenerationConfig;
import dev.mezzo.models.internal.texts.GenerationConfig.Setting;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * How each token of a text is chosen. As in transformers, penalties come first, and then a hook, the temperature, top-k, top-p and
 * min-p. For whatever is not set here, a {@link Decoder} follows its folder's {@code generation_config.json}.
 *
 * <p>Immutable: with the same settings, a prompt always gets the same tokens.
 */
public final class Sampling {
    /** Always takes the likeliest token, after any penalties. */
    public static final Sampling GREEDY = seeded(0).withTemperature(0);

    private final long seed;
    private final Map<Setting, Double> settings;
    private final long @Nullable [] stopTokens;
    private final @Nullable List<String> stopStrings;
    private final @Nullable LogitsProcessor processor;

    private Sampling(
            long seed,
            Map<Setting, Double> settings,
            long @Nullable [] stopTokens,
            @Nullable List<String> stopStrings,
            @Nullable LogitsProcessor processor) {
        this.seed = seed;
        this.settings = settings;
        this.stopTokens = stopTokens;
        this.stopStrings = stopStrings;
        this.processor = processor;
    }

    /** Sets nothing but the seed. Unless the folder says otherwise, each token is drawn with the probability that the model gives it. */
    public static Sampling seeded(long seed) {
        return new Sampling(seed, Map.of(), null, null, null);
    }

    /** Divides the logits by a temperature. Below 1 the likely tokens gain, and 0 always takes the likeliest. */
    public Sampling withTemperature(double temperature) {
        return with("withTemperature", Setting.TEMPERATURE, temperature);
    }

    /** Draws from the {@code k} likeliest tokens only, or from all if it is 0. */
    public Sampling withTopK(int k) {
        return with("withTopK", Setting.TOP_K, k);
    }

    /** Draws from the fewest of the likeliest tokens whose probabilities reach {@code p}, and at least from one. */
    public Sampling withTopP(double p) {
        return with("withTopP", Setting.TOP_P, p);
    }

    /** Draws only from the tokens whose probability is at least {@code p} times that of the likeliest. */
    public Sampling withMinP(double p) {
        return with("withMinP", Setting.MIN_P, p);
    }

    /** Above 1, makes every token of the prompt and the text so far less likely. It divides positive logits, and multiplies negative ones. */
    public Sampling withRepetitionPenalty(double penalty) {
        return with("withRepetitionPenalty", Setting.REPETITION_PENALTY, penalty);
    }

    /** Subtracts a penalty, from -2 to 2, from the logit of each token that the new text has. The prompt does not count. */
    public Sampling withPresencePenalty(double penalty) {
        return with("withPresencePenalty", Setting.PRESENCE_PENALTY, penalty);
    }

    /** As {@link #withPresencePenalty}, but once for each time that the new text has the token. */
    public Sampling withFrequencyPenalty(double penalty) {
        return with("withFrequencyPenalty", Setting.FREQUENCY_PENALTY, penalty);
    }

    /** Lets a hook change the logits of each token, in place of any earlier hook. It runs on the thread that generates. */
    public Sampling withLogitsProcessor(LogitsProcessor hook) {
        return new Sampling(
                seed,
                settings,
                stopTokens,
                stopStrings,
                Objects.requireNonNull(hook, "withLogitsProcessor: the hook is null; pass one"));
    }

    /** Never repeats a run of {@code size} tokens, unless that is 0. */
    public Sampling withNoRepeatNgramSize(int size) {
        return with("withNoRepeatNgramSize", Setting.NO_REPEAT_NGRAM_SIZE, size);
    }

    private Sampling with(String method, Setting setting, Number value) {
        if (!setting.allows(value.doubleValue())) {
            throw new IllegalArgumentException("%s: got %s; pass %s".formatted(method, value, setting.range));
        }
        Map<Setting, Double> changed = new EnumMap<>(Setting.class);
        changed.putAll(settings);
        changed.put(setting, value.doubleValue());
        return new Sampling(seed, changed, stopTokens, stopStrings, processor);
    }

    /** Ends at these tokens, in place of the model's own end tokens. With none, it does not stop early. */
    public Sampling withStopTokens(long... ids) {
        return new Sampling(seed, settings, ids.clone(), stopStrings, processor);
    }

    /**
     * Ends the new text before the first of these strings, in place of the folder's, however its tokens divide it. A {@link Decoder}
     * applies them, and a {@link Sampler} alone does not, since it sees no text.
     */
    public Sampling withStopStrings(String... strings) {
        if (Stream.of(strings).anyMatch(string -> string == null || string.isEmpty())) {
            throw new IllegalArgumentException("withStopStrings: a string is empty or null; leave it out");
        }
        return new Sampling(seed, settings, stopTokens, List.of(strings), processor);
    }

    /** Starts to choose the tokens that follow a prompt, for a model of your own. {@link Decoder#sampler} also follows the folder. */
    public Sampler sampler(long... prompt) {
        return sampler(GenerationConfig.NONE, prompt);
    }

    Sampler sampler(GenerationConfig folder, long[] prompt) {
        return new Sampler(folder.overriddenBy(settings, stopTokens, stopStrings), seed, prompt, processor);
    }
}
