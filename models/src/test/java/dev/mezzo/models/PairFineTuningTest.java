package dev.mezzo.models;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.mezzo.core.DType;
import dev.mezzo.models.internal.texts.Rows;
import dev.mezzo.models.internal.tuning.MatchingPairs;
import dev.mezzo.models.internal.tuning.TrainingSet;
import dev.mezzo.nn.Dropout;
import dev.mezzo.nn.Embedding;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PairFineTuningTest {
    private static final FineTuningOptions WHOLE_BATCHES = FineTuningTest.WHOLE_BATCHES;

    @TempDir
    Path folder;

    /** This folder has no dropout. */
    private static Embedder embedder() throws IOException {
        return Embedder.load(Fixtures.folder("bert-classifier"));
    }

    @Test
    void labelledPairsAreLearnedAsInPyTorch() throws IOException {
        FineTuning run = FineTuning.onLabels(
                Classifier.load(Fixtures.folder("bert-classifier")),
                Fixtures.TEXTS,
                Fixtures.taskTexts("seconds"),
                Fixtures.LABELS,
                WHOLE_BATCHES);
        Fixtures.assertClose("losses", FineTuningTest.finish(run), Fixtures.taskNumbers("pair_losses"), 1e-4);
        assertThat(run.learningRate()).isCloseTo(3e-3 / 9, within(1e-12));
    }

    @Test
    void pairsAndTripletsAreLearnedAsInSentenceTransformers() throws IOException {
        List<String> positives = Fixtures.taskTexts("seconds");
        Fixtures.assertClose(
                "pairs",
                FineTuningTest.finish(FineTuning.onPairs(embedder(), Fixtures.TEXTS, positives, WHOLE_BATCHES)),
                Fixtures.taskNumbers("ranking_losses"),
                1e-4);
        Fixtures.assertClose(
                "triplets",
                FineTuningTest.finish(FineTuning.onPairs(
                        embedder(), Fixtures.TEXTS, positives, Fixtures.taskTexts("negatives"), WHOLE_BATCHES)),
                Fixtures.taskNumbers("triplet_losses"),
                1e-4);
    }

    /** The first anchor has two positives, one of which comes twice and in another case, and it is itself the last anchor's positive. */
    @Test
    void aTextThatMatchesAnAnchorDoesNotCountAgainstIt() throws IOException {
        List<String> anchors = List.of("a tensor", "a tensor", "the loss", "threads");
        List<String> positives = List.of("memory", "values", "Memory", "a tensor");
        int[][] negatives = {{}, {}, {1, 3}, {0, 1, 2}};
        Embedder model = embedder();
        Tensor weights = Fixtures.matrix(model.embed(anchors))
                .matmul(Fixtures.matrix(model.embed(positives)).transpose(0, 1))
                .to(DType.F64)
                .mul(20)
                .exp();
        double expected = IntStream.range(0, 4)
                .mapToDouble(i -> {
                    double[] row = weights.select(0, i).toDoubleArray();
                    return Math.log1p(
                            IntStream.of(negatives[i]).mapToDouble(j -> row[j]).sum() / row[i]);
                })
                .average()
                .orElseThrow();
        try (FineTuning run = FineTuning.onPairs(model, anchors, positives, WHOLE_BATCHES)) {
            assertThat(run.step()).isCloseTo(expected, within(1e-5));
        }
    }

    /** Each column is one group with room for four tokens or for two, but only four hold the graphs of both. */
    @Test
    void aBatchThatDoesNotFitIsRunAgainWithTheSameDropout() {
        Generator random = Generator.seeded(0);
        Embedding table = new Embedding(random.normal(0, 1, 20, 8));
        Dropout dropout = new Dropout(0.5, random);
        List<Tensor> seen = new ArrayList<>();
        List<Tensor> gradients = new ArrayList<>();
        Map<String, Tensor> start = random.state();
        for (int places : new int[] {4, 2}) {
            random.loadState(start);
            List<MatchingPairs.Column> columns = LongStream.of(0, 10)
                    .mapToObj(first -> new MatchingPairs.Column(
                            new Rows(List.of(new long[] {first}, new long[] {first + 1}), 0), inputs -> {
                                seen.add(inputs.ids());
                                return dropout.forward(table.forward(inputs.ids()))
                                        .sum(1);
                            }))
                    .toList();
            new MatchingPairs(columns, random, places).backward(new int[] {0, 1}, new TrainingSet.Passes() {
                @Override
                public Tensor forward(Supplier<Tensor> code) {
                    return code.get();
                }

                @Override
                public void backward(Tensor loss) {
                    loss.backward();
                }
            });
            gradients.add(Tensor.of(table.weight().grad().toFloatArray()));
            table.weight().zeroGrad();
        }
        assertThat(seen).hasSize(2 + 4);
        assertThat(gradients.getFirst().norm().item()).isGreaterThan(0.01);
        assertThat(gradients.getLast().toFloatArray())
                .isEqualTo(gradients.getFirst().toFloatArray());
    }

    private static FineTuning start(Embedder model, int rank, DType precision, List<String> positives) {
        if (rank > 0) {
            Lora.addTo(model, rank, Generator.seeded(1));
        }
        return FineTuning.onPairs(
                model,
                Fixtures.TEXTS,
                positives,
                FineTuningOptions.DEFAULT
                        .withEpochs(3)
                        .withBatchSize(2)
                        .withPrecision(precision)
                        .withRecompute(rank > 0));
    }

    @ParameterizedTest
    @CsvSource({"sentences, 0, BF16", "qwen3, 2, F16"})
    void aResumedRunHasTheSameBitsAndItsModelIsSaved(String name, int rank, DType precision) throws IOException {
        List<String> positives = Fixtures.taskTexts("seconds");
        Embedder unbroken = Embedder.load(Fixtures.folder(name));
        float[][] before = unbroken.embed(positives);
        Tensor losses = FineTuningTest.finish(start(unbroken, rank, precision, positives));
        Path file = folder.resolve("run.safetensors");
        try (FineTuning first = start(Embedder.load(Fixtures.folder(name)), rank, precision, positives)) {
            IntStream.range(0, 4).forEach(_ -> first.step());
            first.save(file);
        }
        assertThatThrownBy(() -> start(Embedder.load(Fixtures.folder(name)), rank, precision, positives.reversed())
                        .resume(file))
                .hasMessageContaining("(examples is ");
        Embedder resumed = Embedder.load(Fixtures.folder(name));
        FineTuning second = start(resumed, rank, precision, positives);
        second.resume(file);
        assertThat(FineTuningTest.finish(second).toFloatArray()).isEqualTo(losses.toFloatArray());
        resumed.save(folder.resolve("model"));
        Lora.merge(unbroken);
        assertThat(Embedder.load(folder.resolve("model")).embed(positives))
                .isEqualTo(unbroken.embed(positives))
                .isNotEqualTo(before);
    }

    @Test
    void pairsThatTeachNothingAreRefused() throws IOException {
        Embedder model = embedder();
        assertThatThrownBy(
                        () -> FineTuning.onPairs(model, Fixtures.TEXTS, Fixtures.TEXTS, WHOLE_BATCHES.withBatchSize(1)))
                .hasMessageContaining("pass from 2 to 8192 in a batch");
        assertThatThrownBy(() -> FineTuning.onPairs(model, Fixtures.TEXTS, Collections.nCopies(5, "a"), WHOLE_BATCHES))
                .hasMessageContaining("nothing to learn");
        assertThatThrownBy(() -> FineTuning.onPairs(model, Fixtures.TEXTS, List.of("a"), WHOLE_BATCHES))
                .hasMessageContaining("got 5 anchors, 1 positives");
    }
}
