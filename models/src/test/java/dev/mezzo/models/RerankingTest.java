package dev.mezzo.models;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RerankingTest {
    private static final String QUERY = Fixtures.TEXTS.get(1);

    @TempDir
    Path folder;

    /** Keeps the first rows of the head. */
    private Classifier withLabels(String id2label, int count) throws IOException {
        Fixtures.edit(
                Fixtures.copy("bert-classifier", folder.resolve("model")).resolve("config.json"),
                "{'id2label': " + id2label + "}");
        Fixtures.editWeights(
                folder.resolve("model"),
                tensors -> tensors.replaceAll(
                        (name, tensor) -> name.startsWith("classifier") ? tensor.slice(0, 0, count) : tensor));
        return Classifier.load(folder.resolve("model"));
    }

    private Classifier oneLabel(String file, String fields) throws IOException {
        Fixtures.copy("bert-reranker", folder.resolve("model"));
        Fixtures.edit(folder.resolve("model").resolve(file), fields);
        return Classifier.load(folder.resolve("model"));
    }

    @Test
    void pairsGetTransformersProbabilities() throws IOException {
        Classifier model = Classifier.load(Fixtures.folder("bert-classifier"));
        List<String> seconds = Fixtures.taskTexts("seconds");
        Tensor expected = Fixtures.taskNumbers("pair_probabilities").reshape(-1, 3);
        Fixtures.assertClose(
                "probabilities", Fixtures.matrix(model.probabilities(Fixtures.TEXTS, seconds)), expected, 1e-5);
        assertThat(model.truncated()).isOne();
        assertThat(model.predict(QUERY, seconds.get(1)).probability())
                .isCloseTo(expected.select(0, 1).max().item(), within(1e-5));
        Fixtures.assertClose(
                "logits",
                Fixtures.matrix(model.scores(Collections.nCopies(5, QUERY), seconds))
                        .flatten(),
                Fixtures.taskNumbers("logits"),
                1e-5);
        assertThatThrownBy(() -> model.predict(Fixtures.TEXTS, List.of("a")))
                .hasMessageContaining("predict: got 5 first texts and 1 second");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            sigmoid  | config.json | {'problem_type': 'regression'}
            identity | config.json | {'sbert_ce_default_activation_function': 'torch.nn.modules.linear.Identity'}
            tanh     | config.json | {'sentence_transformers': {'activation_fn': 'torch.nn.modules.activation.Tanh'}}
            tanh     | config_sentence_transformers.json | {'model_type': 'CrossEncoder', 'activation_fn': 'torch.nn.Tanh'}
            """)
    void passagesGetACrossEncodersScoresAlsoAfterSaving(String activation, String file, String fields)
            throws IOException {
        List<String> passages = Fixtures.taskTexts("seconds");
        double[] expected = Fixtures.taskNumbers(activation).toDoubleArray();
        Classifier model = oneLabel(file, fields);
        List<Classifier.Ranked> ranked = model.rerank(QUERY, passages);
        assertThat(ranked)
                .hasSize(5)
                .isSortedAccordingTo(Comparator.comparingDouble(each -> -each.score()))
                .allSatisfy(each -> {
                    assertThat(each.score()).isCloseTo(expected[each.index()], within(1e-5));
                    assertThat(each.passage()).isEqualTo(passages.get(each.index()));
                });
        assertThat(model.rerank(QUERY, List.of())).isEmpty();
        model.save(folder.resolve("saved"));
        assertThat(Classifier.load(folder.resolve("saved")).rerank(QUERY, passages))
                .isEqualTo(ranked);
    }

    @Test
    void anUnknownActivationBarsScoresAndNothingElse() throws IOException {
        Classifier model = oneLabel("config.json", "{'sentence_transformers': {'activation_fn': 'mine.Sigmoid'}}");
        assertThat(model.predict("a").label()).isEqualTo("LABEL_0");
        assertThatThrownBy(() -> model.rerank("a", List.of("b")))
                .hasMessageContaining(
                        "config.json: sentence_transformers.activation_fn: 'mine.Sigmoid' is not supported");
    }

    @Test
    void severalLabelsRankByTheOneThatMeansAMatch() throws IOException {
        Classifier model = withLabels("{'0': 'Yes', '1': 'no'}", 2);
        assertThat(model.rerank(QUERY, List.of("a")).getFirst().score())
                .isEqualTo(model.probabilities(List.of(QUERY), List.of("a"))[0][0]);
        Classifier unclear = withLabels("{'0': 'same', '1': 'other'}", 2);
        assertThatThrownBy(() -> unclear.rerank(QUERY, Fixtures.TEXTS))
                .hasMessageContaining("2 labels 'same, other'; pass the one");
        assertThat(unclear.rerank(QUERY, Fixtures.TEXTS, "same")).isEqualTo(model.rerank(QUERY, Fixtures.TEXTS));
    }
}
