package dev.mezzo.models;

import dev.mezzo.amp.Autocast;
import dev.mezzo.core.DType;
import dev.mezzo.models.internal.texts.GenerationConfig;
import dev.mezzo.models.internal.texts.GenerationConfig.Setting;
import dev.mezzo.models.internal.texts.Penalties;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.util.List;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/** Chooses the tokens of one text, one after another, as a {@link Sampling} says. For one thread at a time. */
public final class Sampler {
    /** Top-p seldom keeps more tokens than this, so the whole vocabulary need not be sorted. */
    private static final long FIRST_GUESS = 64;

    private final GenerationConfig config;
    private final Generator random;
    private final Penalties penalties;

    Sampler(GenerationConfig config, long seed, long[] prompt, @Nullable LogitsProcessor processor) {
        this.config = config;
        this.random = Generator.seeded(seed);
        this.penalties = new Penalties(config, prompt, processor == null ? null : processor::process);
    }

    List<String> stopStrings() {
        return config.stopStrings();
    }

    /**
     * Chooses the next token from its logits, of the shape [vocabulary], and remembers it as a part of the text.
     *
     * @throws ArithmeticException if a logit is NaN or infinitely large, or if no token is left to choose
     */
    public long next(Tensor logits) {
        if (logits.rank() != 1 || logits.numel() == 0) {
            throw new IllegalArgumentException(
                    "next: the logits have the shape %s; pass those of the last position, [vocabulary]"
                            .formatted(logits.shape()));
        }
        try (var _ = MemoryScope.open();
                var _ = Autograd.off();
                var _ = Autocast.off()) {
            Pretrained.requireFinite(logits.max());
            Tensor scores = penalties.apply(logits);
            double temperature = config.greedy() ? 0 : config.get(Setting.TEMPERATURE);
            long token = temperature == 0 ? (long) scores.argmax(0).item() : draw(scores.to(DType.F32), temperature);
            penalties.add(token);
            return token;
        }
    }

    /** Tells whether a token ends the text. */
    public boolean stopsAt(long token) {
        return LongStream.of(config.stopTokens()).anyMatch(stop -> stop == token);
    }

    private long draw(Tensor scores, double temperature) {
        // Subtracting the largest first keeps a tiny temperature from overflowing.
        Tensor weights = scores.sub(scores.max())
                .div(Math.max(temperature, Float.MIN_NORMAL))
                .exp();
        long topK = (long) config.get(Setting.TOP_K);
        double topP = config.get(Setting.TOP_P);
        if (topK == 0 && topP == 1) {
            return pick(weights);
        }
        Tensor.Ranked best = candidates(weights, topK, topP);
        return (long) best.indices().select(0, pick(best.values())).item();
    }

    /** Takes one random number, where {@link Generator#multinomial} takes one for each token. The largest weight is 1. */
    private int pick(Tensor candidates) {
        double minP = config.get(Setting.MIN_P);
        float[] weights = (minP == 0 ? candidates : candidates.maskedFill(candidates.lt(minP), 0)).toFloatArray();
        double total = 0;
        for (float weight : weights) {
            total += weight;
        }
        double point = total * (double) (random.nextLong() >>> 11) * 0x1p-53;
        int chosen = 0;
        double sum = weights[0];
        while (sum <= point && chosen < weights.length - 1) {
            sum += weights[++chosen];
        }
        return chosen;
    }

    private static Tensor.Ranked candidates(Tensor weights, long topK, double topP) {
        long most = topK == 0 ? weights.numel() : Math.min(topK, weights.numel());
        Tensor.Ranked best = weights.topk(topK == 0 ? Math.min(FIRST_GUESS, most) : most, 0);
        double wanted = topP * (topK == 0 ? weights : best.values()).sum().item();
        while (best.values().numel() < most && best.values().sum().item() < wanted) {
            best = weights.topk(Math.min(16 * best.values().numel(), most), 0);
        }
        long count = Math.min(
                (long) best.values().to(DType.F64).cumsum(0).lt(wanted).sum().item() + 1,
                best.values().numel());
        return new Tensor.Ranked(
                best.values().slice(0, 0, count), best.indices().slice(0, 0, count));
    }
}
