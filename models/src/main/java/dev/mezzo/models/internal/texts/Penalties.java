package dev.mezzo.models.internal.texts;

import dev.mezzo.core.DType;
import dev.mezzo.models.internal.texts.GenerationConfig.Setting;
import dev.mezzo.tensor.Tensor;
import java.util.Arrays;
import java.util.function.BiConsumer;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/** Changes logits by the tokens that came before, as transformers' logits processors do. */
public final class Penalties {
    private final GenerationConfig config;
    private final int promptLength;
    private final @Nullable BiConsumer<long[], float[]> hook;

    /** The prompt and the text so far, in the first {@code length} places. */
    private long[] tokens;

    private int length;

    public Penalties(GenerationConfig config, long[] prompt, @Nullable BiConsumer<long[], float[]> hook) {
        this.config = config;
        this.hook = hook;
        this.tokens = prompt.clone();
        this.length = prompt.length;
        this.promptLength = prompt.length;
    }

    public void add(long token) {
        if (length == tokens.length) {
            tokens = Arrays.copyOf(tokens, 2 * length + 1);
        }
        tokens[length++] = token;
    }

    public Tensor apply(Tensor logits) {
        float penalty = (float) config.get(Setting.REPETITION_PENALTY);
        long[] banned = banned().filter(id -> id >= 0 && id < logits.numel()).toArray();
        float presence = (float) config.get(Setting.PRESENCE_PENALTY);
        float frequency = (float) config.get(Setting.FREQUENCY_PENALTY);
        if (penalty == 1 && presence == 0 && frequency == 0 && banned.length == 0 && hook == null) {
            return logits;
        }
        float[] original = logits.to(DType.F32).toFloatArray();
        float[] changed = original.clone();
        for (int i = 0; i < length; i++) {
            if (tokens[i] >= 0 && tokens[i] < changed.length) {
                float logit = original[(int) tokens[i]];
                changed[(int) tokens[i]] = logit < 0 ? logit * penalty : logit / penalty;
            }
        }
        Arrays.stream(tokens, promptLength, length)
                .boxed()
                .collect(Collectors.groupingBy(Long::intValue, Collectors.counting()))
                .forEach((id, count) -> changed[id] -= presence + frequency * count.intValue());
        for (long id : banned) {
            changed[(int) id] = Float.NEGATIVE_INFINITY;
        }
        if (hook != null) {
            hook.accept(Arrays.copyOf(tokens, length), changed);
        }
        Tensor scores = Tensor.of(changed);
        double best = scores.max().item();
        if (best == Double.NEGATIVE_INFINITY) {
            throw new ArithmeticException(
                    "no token is left to choose; allow repeats, or ban fewer tokens in generation_config.json or the LogitsProcessor");
        } else if (!Double.isFinite(best)) {
            throw new ArithmeticException(
                    "next: a logit is %s after the penalties and the LogitsProcessor; to force a token, set all others to negative infinity"
                            .formatted(best));
        }
        return scores;
    }

    private LongStream banned() {
        LongStream.Builder banned = LongStream.builder();
        config.banned().stream()
                .filter(word -> word.length <= Math.max(length, 1) && endsWith(word, 0, word.length - 1))
                .forEach(word -> banned.add(word[word.length - 1]));
        int size = (int) config.get(Setting.NO_REPEAT_NGRAM_SIZE);
        IntStream.rangeClosed(0, size == 0 ? -1 : length - size)
                .filter(start -> endsWith(tokens, start, size - 1))
                .forEach(start -> banned.add(tokens[start + size - 1]));
        if (length == promptLength) {
            LongStream.of(config.bannedFirst()).forEach(banned);
        }
        boolean tooShort = config.settings().containsKey(Setting.MIN_NEW_TOKENS)
                ? length - promptLength < config.get(Setting.MIN_NEW_TOKENS)
                : length < config.get(Setting.MIN_LENGTH);
        if (tooShort) {
            LongStream.of(config.stopTokens()).forEach(banned);
        }
        return banned.build();
    }

    private boolean endsWith(long[] ids, int start, int count) {
        return Arrays.equals(tokens, length - count, length, ids, start, start + count);
    }
}
