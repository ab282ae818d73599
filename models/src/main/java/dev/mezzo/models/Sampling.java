package dev.mezzo.models;

import dev.mezzo.amp.Autocast;
import dev.mezzo.core.DType;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * How a {@link Decoder} chooses each token. As in transformers, the temperature comes first, then top-k, then top-p.
 * Immutable: with the same settings, a prompt always gets the same tokens.
 */
public final class Sampling {
    /** Always takes the likeliest token. */
    public static final Sampling GREEDY = seeded(0).withTemperature(0);

    /** A nucleus is mostly this small, and finding it then needs no sorting of the vocabulary. */
    private static final long FIRST_GUESS = 64;

    private final long seed;
    private final double temperature;
    private final int topK;
    private final double topP;
    private final long @Nullable [] stopTokens;

    private Sampling(long seed, double temperature, int topK, double topP, long @Nullable [] stopTokens) {
        this.seed = seed;
        this.temperature = temperature;
        this.topK = topK;
        this.topP = topP;
        this.stopTokens = stopTokens;
    }

    /** Draws each token with the probability that the model gives it. */
    public static Sampling seeded(long seed) {
        return new Sampling(seed, 1, 0, 1, null);
    }

    /** Divides the logits by a temperature. Below 1 the likely tokens gain, and 0 always takes the likeliest. */
    public Sampling withTemperature(double temperature) {
        if (!(temperature >= 0 && temperature <= Float.MAX_VALUE)) {
            throw new IllegalArgumentException(
                    "withTemperature: got %s; pass a finite number, 0 or more".formatted(temperature));
        }
        return new Sampling(seed, temperature, topK, topP, stopTokens);
    }

    /** Draws from the {@code k} likeliest tokens only, or from all if it is 0. */
    public Sampling withTopK(int k) {
        if (k < 0) {
            throw new IllegalArgumentException("withTopK: got %d; pass 1 or more, or 0 for all".formatted(k));
        }
        return new Sampling(seed, temperature, k, topP, stopTokens);
    }

    /** Draws from the fewest of the likeliest tokens whose probabilities reach {@code p}, and at least from one. */
    public Sampling withTopP(double p) {
        if (!(p >= 0 && p <= 1)) {
            throw new IllegalArgumentException("withTopP: got %s; pass a probability from 0 to 1".formatted(p));
        }
        return new Sampling(seed, temperature, topK, p, stopTokens);
    }

    /** Ends at these tokens, in place of the model's own end tokens. With none, it does not stop early. */
    public Sampling withStopTokens(long... ids) {
        return new Sampling(seed, temperature, topK, topP, ids.clone());
    }

    Generator newGenerator() {
        return Generator.seeded(seed);
    }

    boolean stopsAt(long token, long[] modelsOwn) {
        return LongStream.of(stopTokens == null ? modelsOwn : stopTokens).anyMatch(stop -> stop == token);
    }

    long draw(Tensor logits, Generator random) {
        if (temperature == 0) {
            return (long) logits.argmax(0).item();
        }
        try (var _ = Autocast.off()) {
            // From the top down, so that a tiny temperature cannot overflow.
            Tensor scores = logits.to(DType.F32);
            Tensor weights = scores.sub(scores.max())
                    .div(Math.max(temperature, Float.MIN_NORMAL))
                    .exp();
            if (topK == 0 && topP == 1) {
                return pick(weights.toFloatArray(), random);
            }
            Tensor.Ranked best = candidates(weights);
            return (long) best.indices()
                    .select(0, pick(best.values().toFloatArray(), random))
                    .item();
        }
    }

    /** Takes one random number, where {@link Generator#multinomial} takes one for each token of the vocabulary. */
    private static int pick(float[] weights, Generator random) {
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

    private Tensor.Ranked candidates(Tensor weights) {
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
