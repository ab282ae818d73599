package dev.mezzo.models;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.amp.Autocast;
import dev.mezzo.core.DType;
import dev.mezzo.io.TensorFile;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.ValueSource;

/** Every family against transformers in f64, on random weights and padded rows. */
@ParameterizedClass
@ValueSource(
        strings = {
            "bert",
            "bert-classifier",
            "distilbert",
            "distilbert-classifier",
            "gpt2",
            "llama",
            "llama3",
            "qwen2",
            "qwen3",
            "qwen3-classifier",
            "qwen3-sliding",
            "roberta",
            "xlm-roberta-classifier",
            "mpnet",
            "mpnet-classifier",
            "modernbert",
            "modernbert-classifier",
            "mistral",
            "gemma3",
            "gemma3-classifier",
            "gemma3-bidirectional"
        })
record FamiliesTest(String name) {
    private Pretrained load() throws IOException {
        return Fixtures.load(name, Fixtures.folder(name));
    }

    private static Tensor run(Pretrained model, Map<String, Tensor> expected) {
        return model.forward(expected.get("ids"), expected.get("mask"), expected.get("types"));
    }

    /** A query that sees no key has no agreed result, and that is so for padding on the left of a decoder, or with no token in its window. */
    private Tensor defined(Tensor output, Map<String, Tensor> expected) {
        Tensor mask = expected.get("mask");
        boolean slides = name.matches("modernbert|mistral|gemma3.*|.*sliding");
        return output.rank() == 2
                ? output
                : output.mul((slides ? mask : mask.cumsum(1)).gt(0).unsqueeze(2));
    }

    private void assertOutputs(Pretrained model, Map<String, Tensor> expected, double tolerance) {
        Fixtures.assertClose(
                "output",
                defined(run(model, expected), expected),
                defined(expected.get("output"), expected),
                tolerance);
    }

    @Test
    void outputsMatchWithTheWeightsInTheirStoredDtype() throws IOException {
        Pretrained model = load();
        assertOutputs(model, Fixtures.expected(name), 1e-5);
        try (TensorFile file = TensorFile.open(Fixtures.folder(name))) {
            assertThat(model.parameters())
                    .allSatisfy(parameter ->
                            assertThat(file.names().stream().map(file::dtype)).contains(parameter.dtype()));
        }
    }

    @Test
    void gradientsMatchUnderTransformersNames() throws IOException {
        Map<String, Tensor> expected = Fixtures.expected(name);
        Pretrained model = load();
        model.to(DType.F32);
        run(model, expected).mul(expected.get("weights")).sum().backward();
        List<String> names = expected.keySet().stream()
                .filter(key -> key.startsWith("gradient."))
                .toList();
        assertThat(model.parameters().stream().filter(parameter -> parameter.grad() != null))
                .hasSameSizeAs(names);
        for (String key : names) {
            Fixtures.assertClose(
                    key,
                    model.namedParameters()
                            .get(key.substring("gradient.".length()))
                            .grad(),
                    expected.get(key),
                    5e-5);
        }
    }

    @Test
    void autocastStaysNear() throws IOException {
        try (var _ = Autocast.to(DType.F16)) {
            assertOutputs(load(), Fixtures.expected(name), 1e-2);
        }
    }

    @Test
    void aSavedFolderHasTheSameModel(@TempDir Path saved) throws IOException {
        load().save(saved);
        assertOutputs(Fixtures.load(name, saved), Fixtures.expected(name), 1e-5);
        Path original = Fixtures.folder(name);
        assertThat(saved.resolve("tokenizer.json")).hasSameBinaryContentAs(original.resolve("tokenizer.json"));
        assertThat(Fixtures.json(saved.resolve("config.json")).get("architectures"))
                .isEqualTo(Fixtures.json(original.resolve("config.json")).get("architectures"));
    }

    @Test
    void adaptersStartAsNothingAndMergeIntoWhatTheyComputed(@TempDir Path saved) throws IOException {
        Map<String, Tensor> expected = Fixtures.expected(name);
        Pretrained model = load();
        model.to(DType.F32);
        Set<String> names = model.namedParameters().keySet();
        Generator random = Generator.seeded(1);
        Lora.addTo(model, 3, random);
        assertOutputs(model, expected, 1e-5);
        model.namedParameters().forEach((path, parameter) -> {
            assertThat(parameter.requiresGrad())
                    .as(path)
                    .isEqualTo(path.matches(".*lora_.*")
                            || (model instanceof Classifier
                                    && path.matches(".*(classifier|pooler|score|head.dense).*")));
            if (path.contains("lora_B")) {
                parameter
                        .detach()
                        .copyInPlace(random.normal(0, 0.2, parameter.shape().toArray()));
            }
        });
        Tensor adapted = run(model, expected);
        assertThat(defined(adapted.sub(expected.get("output")), expected)
                        .abs()
                        .max()
                        .item())
                .isGreaterThan(0.01);

        model.save(saved);
        Fixtures.assertClose("saved", run(Fixtures.load(name, saved), expected), adapted, 2e-5);
        Lora.merge(model);
        Fixtures.assertClose("merged", run(model, expected), adapted, 2e-5);
        assertThat(model.namedParameters().keySet()).isEqualTo(names);
    }
}
