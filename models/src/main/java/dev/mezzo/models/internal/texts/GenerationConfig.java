package dev.mezzo.models.internal.texts;

import dev.mezzo.models.internal.folder.Config;
import dev.mezzo.models.internal.folder.FolderFields;
import dev.mezzo.models.internal.folder.ModelFolder;
import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * How tokens are chosen, as a folder's generation_config.json says or as a caller overrides it.
 *
 * @param greedy whether the folder turns sampling off
 * @param banned sequences of tokens that must not be completed
 * @param bannedFirst tokens that must not come first
 * @param refusal names a field that Mezzo cannot apply, which bars generating and nothing else
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared or hashed.
public record GenerationConfig(
        Map<Setting, Double> settings,
        boolean greedy,
        List<long[]> banned,
        long[] bannedFirst,
        long[] stopTokens,
        List<String> stopStrings,
        @Nullable IOException refusal) {
    public static final GenerationConfig NONE =
            new GenerationConfig(Map.of(), false, List.of(), new long[0], new long[0], List.of(), null);

    /** The numbers, each named as its field is. */
    public enum Setting {
        TEMPERATURE(1, 0, Float.MAX_VALUE, "a finite number, 0 or more"),
        TOP_K(0, 0, Integer.MAX_VALUE, "1 or more, or 0 for all"),
        TOP_P(1, 0, 1, "a probability from 0 to 1"),
        MIN_P(0, 0, 1, "a share from 0 to 1"),
        REPETITION_PENALTY(1, 1e-3, 1e3, "a number from 0.001 to 1000, or 1 for none"),
        PRESENCE_PENALTY(0, -2, 2, "a number from -2 to 2, or 0 for none"),
        FREQUENCY_PENALTY(0, -2, 2, "a number from -2 to 2, or 0 for none"),
        NO_REPEAT_NGRAM_SIZE(0, 0, Integer.MAX_VALUE, "1 or more, or 0 for none"),
        MIN_LENGTH(0, 0, Integer.MAX_VALUE, "0 or more"),
        MIN_NEW_TOKENS(0, 0, Integer.MAX_VALUE, "0 or more");

        /** The values that it allows, in words. */
        public final String range;

        private final double neutral;
        private final double least;
        private final double most;

        Setting(double neutral, double least, double most, String range) {
            this.neutral = neutral;
            this.least = least;
            this.most = most;
            this.range = range;
        }

        public boolean allows(double value) {
            return value >= least && value <= most;
        }
    }

    public static GenerationConfig read(ModelFolder folder) throws IOException {
        Config config = folder.generationConfig();
        Map<Setting, Double> settings = new EnumMap<>(Setting.class);
        // transformers has neither of these penalties, and ignores such fields.
        for (Setting setting : EnumSet.complementOf(EnumSet.of(Setting.PRESENCE_PENALTY, Setting.FREQUENCY_PENALTY))) {
            Field field = config.get(setting.name().toLowerCase(Locale.ROOT));
            // Folders that are meant for vLLM write -1 for all tokens.
            if (field.isPresent() && !(setting == Setting.TOP_K && field.number() == -1)) {
                if (!setting.allows(field.number())) {
                    throw field.mismatch(setting.range);
                }
                settings.put(setting, field.number());
            }
        }
        long[] endTokens = folder.tokens("eos_token_id");
        return new GenerationConfig(
                settings,
                !config.flag("do_sample", true),
                banned(config, endTokens),
                config.tokens("begin_suppress_tokens"),
                endTokens,
                stopStrings(config.get("stop_strings")),
                refusalOf(config));
    }

    private static List<String> stopStrings(Field field) throws IOException {
        List<String> strings = new ArrayList<>();
        if (field.isPresent()) {
            for (Field string : field.isText() ? List.of(field) : field.list(0, 100)) {
                if (!string.text(1000).isEmpty()) {
                    strings.add(string.text());
                }
            }
        }
        return strings;
    }

    private static List<long[]> banned(Config config, long[] endTokens) throws IOException {
        List<long[]> banned = new ArrayList<>();
        Field words = config.get("bad_words_ids");
        for (Field word : words.isPresent() ? words.list() : List.<Field>of()) {
            long[] ids = Config.tokens(word);
            // As in transformers, a bad word cannot keep a text from ending.
            if (ids.length > 1 || (ids.length == 1 && LongStream.of(endTokens).noneMatch(end -> end == ids[0]))) {
                banned.add(ids);
            }
        }
        LongStream.of(config.tokens("suppress_tokens")).forEach(id -> banned.add(new long[] {id}));
        return banned;
    }

    private static @Nullable IOException refusalOf(Config config) {
        try {
            FolderFields.check(ModelFolder.GENERATION_CONFIG, config);
            return null;
        } catch (IOException refusal) {
            return refusal;
        }
    }

    /** Returns this config with a caller's settings in place of its own. A setting for drawing tokens turns sampling on. */
    public GenerationConfig overriddenBy(
            Map<Setting, Double> given, long @Nullable [] givenStopTokens, @Nullable List<String> givenStopStrings) {
        if (refusal != null) {
            throw new UncheckedIOException(refusal.getMessage(), refusal);
        }
        Map<Setting, Double> merged = new EnumMap<>(Setting.class);
        merged.putAll(settings);
        merged.putAll(given);
        boolean draws = Stream.of(Setting.TEMPERATURE, Setting.TOP_K, Setting.TOP_P, Setting.MIN_P)
                .anyMatch(given::containsKey);
        return new GenerationConfig(
                merged,
                greedy && !draws,
                banned,
                bannedFirst,
                givenStopTokens == null ? stopTokens : givenStopTokens,
                givenStopStrings == null ? stopStrings : givenStopStrings,
                null);
    }

    public GenerationConfig alsoStoppingAt(long... tokens) {
        long[] all = LongStream.concat(LongStream.of(stopTokens), LongStream.of(tokens))
                .distinct()
                .toArray();
        return new GenerationConfig(settings, greedy, banned, bannedFirst, all, stopStrings, refusal);
    }

    public double get(Setting setting) {
        return settings.getOrDefault(setting, setting.neutral);
    }
}
