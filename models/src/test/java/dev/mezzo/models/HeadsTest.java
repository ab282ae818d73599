package dev.mezzo.models;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.core.DType;
import dev.mezzo.models.internal.family.Labels;
import dev.mezzo.models.internal.family.Loading;
import dev.mezzo.models.internal.transformer.Inputs;
import dev.mezzo.models.internal.transformer.Part;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Each family's head for tokens, and its new head for texts. */
class HeadsTest {
    @ParameterizedTest
    @ValueSource(strings = {"bert", "distilbert", "roberta", "mpnet", "modernbert", "gpt2", "mistral"})
    void theScoresOfTokensAndTheirGradientsMatchTransformers(String family) throws IOException {
        String name = family + "-tokens";
        Map<String, Tensor> expected = Fixtures.expected(name);
        Loading.run(
                Fixtures.folder(name), LoadOptions.DEFAULT.withDType(DType.F32).plan(), loading -> {
                    assertThat(Labels.areStoredForTokens(loading)).isTrue();
                    assertThat(Labels.areStored(loading)).isFalse();
                    var body = loading.bodyUnderHead();
                    var head = loading.family()
                            .tokenClassifier(
                                    loading.root(),
                                    Labels.stored(loading.folder().config()));
                    Part model = new Part();
                    loading.root().top().forEach(model::add);
                    model.eval();

                    Inputs inputs = new Inputs(expected.get("ids"), expected.get("mask"));
                    Tensor scores = head.apply(body.atTokens(inputs), inputs);
                    Tensor present = expected.get("mask").unsqueeze(2);
                    Fixtures.assertClose(
                            name, scores.mul(present), expected.get("output").mul(present), 1e-5);
                    scores.mul(expected.get("weights")).sum().backward();
                    model.namedParameters()
                            .forEach((path, weight) ->
                                    Fixtures.assertClose(path, weight.grad(), expected.get("gradient." + path), 5e-5));
                    return model;
                });
    }

    @ParameterizedTest
    @ValueSource(strings = {"roberta", "mpnet", "modernbert", "mistral", "gemma3"})
    void aNewHeadIsSavedAndLoadedAgain(String name, @TempDir Path folder) throws IOException {
        Classifier model = Classifier.forLabels(Fixtures.folder(name), Fixtures.LABELS, Generator.seeded(0));
        model.save(folder);
        assertThat(Classifier.load(folder).probabilities(Fixtures.TEXTS))
                .isDeepEqualTo(model.probabilities(Fixtures.TEXTS));
    }
}
