package dev.mezzo.models;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SamplingTest {
    private static final int DRAWS = 1500;

    /** Allows four standard deviations, and so never a token whose probability is 0. */
    static void assertShares(java.util.function.LongUnaryOperator drawWithSeed, double[] probabilities) {
        double[] shares = new double[probabilities.length];
        for (int seed = 0; seed < DRAWS; seed++) {
            shares[(int) drawWithSeed.applyAsLong(seed)] += 1.0 / DRAWS;
        }
        for (int token = 0; token < shares.length; token++) {
            double p = probabilities[token];
            assertThat(shares[token])
                    .as("token %d", token)
                    .isCloseTo(p, within(1e-9 + 4 * Math.sqrt(p * (1 - p) / DRAWS)));
        }
    }

    @ParameterizedTest
    @CsvSource({
        "1, 0, 1, 0, 0.1 0.4 0.2 0.3",
        "0.5, 0, 1, 0, 0.0333 0.5333 0.1333 0.3",
        "1, 2, 1, 0, 0 0.5714 0 0.4286",
        "1, 0, 0.75, 0, 0 0.4444 0.2222 0.3333",
        "1, 3, 0.75, 0, 0 0.5714 0 0.4286",
        "1, 0, 1, 0.6, 0 0.5714 0 0.4286",
        "1, 0, 0, 0, 0 1 0 0",
        "1e-300, 0, 1, 0, 0 1 0 0"
    })
    void tokensAreDrawnWithTheirProbabilities(double temperature, int topK, double topP, double minP, String expected) {
        Sampler sampler = Sampling.seeded(1)
                .withTemperature(temperature)
                .withTopK(topK)
                .withTopP(topP)
                .withMinP(minP)
                .sampler();
        Tensor logits = Tensor.of(new float[] {0.1f, 0.4f, 0.2f, 0.3f}).log().add(50);
        assertShares(
                _ -> sampler.next(logits),
                Stream.of(expected.split(" ")).mapToDouble(Double::parseDouble).toArray());
    }

    @Test
    void aLargeNucleusIsFoundWhole() {
        Sampler sampler = Sampling.seeded(0).withTopP(0.25).sampler();
        Tensor logits = Tensor.zeros(1200);
        assertThat(LongStream.generate(() -> sampler.next(logits))
                        .limit(100)
                        .max()
                        .orElseThrow())
                .isBetween(270L, 299L);
    }

    @Test
    void aTextThatCannotGoOnIsRefused() {
        Sampler sampler = Sampling.GREEDY.withNoRepeatNgramSize(1).sampler(1);
        Tensor logits = Tensor.of(new float[] {1, 3, 2});
        assertThat(List.of(sampler.next(logits), sampler.next(logits))).containsExactly(2L, 0L);
        assertThatThrownBy(() -> sampler.next(logits)).hasMessageContaining("no token is left");
        assertThatThrownBy(() -> sampler.next(logits.mul(Double.NaN))).hasMessageContaining("not finite");
    }

    private static long[] text(Path folder, Sampling sampling) throws IOException {
        return Decoder.load(folder).generate(new long[] {1, 7}, 12, sampling.withStopTokens(), _ -> {});
    }

    @Test
    void theCallersSettingsOverrideTheFolders(@TempDir Path folder) throws IOException {
        Path plain = Fixtures.folder("llama3");
        Path file = Fixtures.copy("llama3", folder).resolve("generation_config.json");
        Sampling seeded = Sampling.seeded(3);
        Fixtures.edit(
                file,
                "{'temperature': 0.2, 'top_k': 2, 'top_p': 0.5, 'min_p': 0.9, 'repetition_penalty': 3, 'no_repeat_ngram_size': 1}");
        assertThat(text(folder, seeded)).isNotEqualTo(text(plain, seeded));
        assertThat(text(
                        folder,
                        seeded.withTemperature(1)
                                .withTopK(0)
                                .withTopP(1)
                                .withMinP(0)
                                .withRepetitionPenalty(1)
                                .withNoRepeatNgramSize(0)))
                .isEqualTo(text(plain, seeded));
        Files.writeString(file, "{\"do_sample\": false, \"top_k\": -1}");
        assertThat(text(folder, seeded)).isEqualTo(text(plain, Sampling.GREEDY));
        assertThat(text(folder, seeded.withTemperature(1))).isEqualTo(text(plain, seeded));
    }

    @Test
    void aHookSeesThePenaltiesOfTheNewTextAndHasTheLastWord() {
        List<float[]> seen = new ArrayList<>();
        int[] forced = {1, 1, 2, 3};
        Sampler sampler = Sampling.seeded(0)
                .withPresencePenalty(0.5)
                .withFrequencyPenalty(0.25)
                .withLogitsProcessor((tokens, logits) -> {
                    seen.add(logits.clone());
                    Arrays.fill(logits, Float.NEGATIVE_INFINITY);
                    logits[forced[tokens.length - 2]] = 0;
                })
                .sampler(0, 0);
        Tensor logits = Tensor.of(new float[] {4, 4, -4, 4});
        for (int token : forced) {
            assertThat(sampler.next(logits)).isEqualTo(token);
        }
        assertThat(seen.getLast()).containsExactly(4, 3, -4.75f, 4);
        assertThatThrownBy(() -> Sampling.GREEDY
                        .withLogitsProcessor((_, all) -> all[2] = Float.NaN)
                        .sampler()
                        .next(logits))
                .hasMessageContaining("a logit is NaN");
        assertThatThrownBy(() -> Sampling.GREEDY.withPresencePenalty(3)).hasMessageContaining("-2 to 2");
    }
}
