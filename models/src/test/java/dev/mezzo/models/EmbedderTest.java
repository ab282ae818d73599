package dev.mezzo.models;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.mezzo.core.Memory;
import dev.mezzo.nn.Layers;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class EmbedderTest {
    @ParameterizedTest
    @ValueSource(strings = {"bert", "distilbert"})
    void aPlainFolderGivesTheNormalisedMean(String name) throws IOException {
        Embedder embedder = Embedder.load(Fixtures.folder(name));
        Tensor expected = Fixtures.expected(name).get("vectors");
        Fixtures.assertClose("list", Fixtures.matrix(embedder.embed(Fixtures.TEXTS)), expected, 2e-6);
        Fixtures.assertClose("alone", Tensor.of(embedder.embed(Fixtures.TEXTS.get(3))), expected.select(0, 3), 2e-6);
        Fixtures.assertClose(
                "forward", embedder.forward(embedder.tokenizer().encodeBatch(Fixtures.TEXTS, 40)), expected, 2e-6);
        assertThat(embedder.embed(List.of())).isEmpty();
    }

    @Test
    @Tag("heavy")
    void warmingUpRunsOneTextAndABatchRepeatedlyAndKeepsNoMemory() throws IOException {
        Embedder embedder = Embedder.load(Fixtures.folder("bert"));
        Memory.trim();
        long before = Memory.liveBytes();
        List<Long> batchSizes = new ArrayList<>();
        try (var _ = Layers.hook(embedder, (inputs, model) -> {
            batchSizes.add(inputs.getFirst().size(0));
            return model.apply(inputs);
        })) {
            embedder.warmUp();
        }
        assertThat(batchSizes).hasSizeGreaterThan(2).contains(1L, 3L);
        assertThat(Memory.liveBytes()).isLessThanOrEqualTo(before);
        Fixtures.assertClose(
                "vectors",
                Fixtures.matrix(embedder.embed(Fixtures.TEXTS)),
                Fixtures.expected("bert").get("vectors"),
                2e-6);
    }

    @ParameterizedTest
    @ValueSource(strings = {"bert", "distilbert", "gpt2", "qwen3", "sentences"})
    void theWidthIsKnownBeforeLoading(String name) throws IOException {
        assertThat(Embedder.load(Fixtures.folder(name)).embed("a")).hasSize(Embedder.widthIn(Fixtures.folder(name)));
    }

    private static void assertSentences(Path folder) throws IOException {
        Embedder embedder = Embedder.load(folder);
        Map<String, Tensor> expected = Fixtures.expected("sentences");
        Fixtures.assertClose(
                "default prompt", Fixtures.matrix(embedder.embed(Fixtures.TEXTS)), expected.get("query"), 1e-5);
        Fixtures.assertClose(
                "no prompt",
                Fixtures.matrix(
                        embedder.embed(Fixtures.TEXTS, embedder.prompts().get("document"))),
                expected.get("document"),
                1e-5);
        assertThat(embedder.width()).isEqualTo(7);
    }

    @Test
    void aSentenceTransformersFolderIsFollowedAndSaved(@TempDir Path saved) throws IOException {
        assertSentences(Fixtures.folder("sentences"));
        Embedder.load(Fixtures.folder("sentences")).save(saved);
        assertSentences(saved);
    }

    @Test
    void manyThreadsGetTheirOwnRowsInOrderAndCutTextsAreCounted() throws Exception {
        Embedder embedder = Embedder.load(Fixtures.folder("bert"));
        Tensor order = Generator.seeded(0).randint(0, 5, 120);
        List<String> texts =
                IntStream.of(order.toIntArray()).mapToObj(Fixtures.TEXTS::get).toList();
        Callable<float[][]> request = () -> {
            embedder.embed(Fixtures.STORY);
            return embedder.embed(texts);
        };
        try (ExecutorService threads = Executors.newFixedThreadPool(3)) {
            for (Future<float[][]> answer : threads.invokeAll(Collections.nCopies(3, request))) {
                Fixtures.assertClose(
                        "rows",
                        Fixtures.matrix(answer.get()),
                        Fixtures.expected("bert").get("vectors").indexSelect(0, order),
                        2e-6);
            }
        }
        assertThat(embedder.truncated()).isEqualTo(3);
    }

    @ParameterizedTest
    @ValueSource(strings = {"bert-classifier", "distilbert-classifier", "qwen3-classifier"})
    void aClassifierPredictsAsTransformersDoes(String name) throws IOException {
        Classifier model = Classifier.load(Fixtures.folder(name));
        Tensor expected = Fixtures.expected(name).get("probabilities");
        Fixtures.assertClose("probabilities", Fixtures.matrix(model.probabilities(Fixtures.TEXTS)), expected, 1e-5);
        assertThat(model.labels()).containsExactly("memory", "other", "speed");
        Classifier.Prediction first = model.predict(Fixtures.TEXTS.getFirst());
        assertThat(first.label())
                .isEqualTo(model.labels().get(expected.argmax(1).toIntArray()[0]));
        assertThat(first.probability()).isCloseTo(expected.select(0, 0).max().item(), within(1e-5));
    }
}
