package dev.mezzo.models;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.mezzo.amp.Autocast;
import dev.mezzo.amp.Policy;
import dev.mezzo.core.DType;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class FineTuningTest {
    static final FineTuningOptions WHOLE_BATCHES = FineTuningOptions.DEFAULT
            .withPrecision(DType.F32)
            .withLearningRate(3e-3)
            .withEpochs(10)
            .withBatchSize(1000);

    @TempDir
    Path folder;

    static Tensor finish(FineTuning run) {
        try (run) {
            while (!run.isFinished()) {
                run.step();
            }
            return Tensor.of(run.losses());
        }
    }

    private static Classifier classifier(String name) throws IOException {
        return Classifier.forLabels(Fixtures.folder(name), Fixtures.LABELS, Generator.seeded(0));
    }

    @Test
    void labelsAreLearnedAsInPyTorch() throws IOException {
        Tensor losses = finish(
                FineTuning.onLabels(classifier("bert-classifier"), Fixtures.TEXTS, Fixtures.LABELS, WHOLE_BATCHES));
        Fixtures.assertClose(
                "losses", losses, Fixtures.expected("bert-classifier").get("losses"), 1e-4);
    }

    /** Forty copies of each text are more than one pass takes, and have the same mean gradient. */
    @Test
    void aLargeBatchIsAddedUpOverSeveralPasses() throws IOException {
        Function<List<String>, List<String>> copies = list ->
                Collections.nCopies(40, list).stream().flatMap(List::stream).toList();
        try (FineTuning run = FineTuning.onLabels(
                classifier("bert-classifier"),
                copies.apply(Fixtures.TEXTS),
                copies.apply(Fixtures.LABELS),
                WHOLE_BATCHES)) {
            Tensor losses = Tensor.of(new double[] {run.step(), run.step()});
            Fixtures.assertClose(
                    "losses",
                    losses,
                    Fixtures.expected("bert-classifier").get("losses").slice(0, 0, 2),
                    1e-4);
        }
    }

    @Test
    void aTextIsLearnedAsInPyTorch() throws IOException {
        Tensor losses = finish(FineTuning.onText(
                Decoder.load(Fixtures.folder("qwen3")), Fixtures.STORY, WHOLE_BATCHES.withMaxLength(16)));
        Fixtures.assertClose("losses", losses, Fixtures.expected("qwen3").get("losses"), 1e-4);
    }

    private static FineTuning start(Classifier model, int rank, DType precision, long seed) {
        if (rank > 0) {
            Lora.addTo(model, rank, Generator.seeded(1));
        }
        return FineTuning.onLabels(
                model,
                Fixtures.TEXTS,
                Fixtures.LABELS,
                FineTuningOptions.DEFAULT
                        .withEpochs(3)
                        .withBatchSize(2)
                        .withPrecision(precision)
                        .withSeed(seed));
    }

    @ParameterizedTest
    @CsvSource({"bert, 0, BF16", "distilbert-classifier, 2, F16", "gpt2, 0, F16", "llama, 2, BF16"})
    void aResumedRunHasTheSameBitsAndItsModelIsSaved(String name, int rank, DType precision) throws IOException {
        Classifier unbroken = classifier(name);
        Tensor losses = finish(start(unbroken, rank, precision, 5));
        Path file = folder.resolve("run.safetensors");
        try (FineTuning first = start(classifier(name), rank, precision, 5)) {
            IntStream.range(0, 4).forEach(_ -> first.step());
            first.save(file);
        }
        Classifier resumed = classifier(name);
        FineTuning second = start(resumed, rank, precision, 5);
        second.resume(file);
        assertThat(second.examplesSeen()).isEqualTo(7);
        assertThat(finish(second).toFloatArray()).isEqualTo(losses.toFloatArray());

        resumed.save(folder.resolve("model"));
        Lora.merge(unbroken);
        assertThat(Classifier.load(folder.resolve("model")).predict(Fixtures.TEXTS))
                .isEqualTo(unbroken.predict(Fixtures.TEXTS));
    }

    /** The file is from four steps of this run. It must never be written again. */
    @Test
    void formatOneResumes() throws IOException {
        Path file = Path.of("src/test/resources/fine-tuning-1.safetensors");
        FineTuning run = start(classifier("bert"), 2, DType.F32, 5);
        run.resume(file);
        assertThat(run.steps()).isEqualTo(4);
        Fixtures.assertClose("losses", finish(run), finish(start(classifier("bert"), 2, DType.F32, 5)), 1e-4);
    }

    /** Release 0.2.0 wrote the file after two steps, and went on to these losses. It took one epoch by default. */
    @Test
    void aCheckpointOfTheLastReleaseResumesWithItsEpochs() throws IOException {
        Classifier model = classifier("bert");
        Lora.addTo(model, 2, Generator.seeded(1));
        FineTuning run = start(model, FineTuningOptions.DEFAULT.withBatchSize(1).withPrecision(DType.F32));
        run.resume(Path.of("src/test/resources/released/0.2.0/fine-tuning.safetensors"));
        assertThat(run.steps()).isEqualTo(2);
        Fixtures.assertClose(
                "losses",
                finish(run),
                Tensor.of(new double[] {1.0666757, 1.1376402, 1.0523381, 1.1323082, 1.100048}),
                1e-5);
    }

    @Test
    void anotherRunsCheckpointIsRefusedByWhatDiffers() throws IOException {
        Path file = folder.resolve("run.safetensors");
        start(classifier("bert"), 2, DType.F32, 5).save(file);
        assertThatIOException()
                .isThrownBy(() -> start(classifier("bert"), 2, DType.F32, 6).resume(file))
                .withMessageContaining("seed is 5 there and 6 here");
        Path other = Fixtures.copy("bert", folder.resolve("other"));
        Fixtures.editWeights(
                other,
                tensors -> tensors.get("encoder.layer.1.output.dense.weight").mulInPlace(2));
        assertThatIOException()
                .isThrownBy(
                        () -> start(Classifier.forLabels(other, Fixtures.LABELS, Generator.seeded(0)), 2, DType.F32, 5)
                                .resume(file))
                .withMessageContaining("(model is ");
    }

    private static FineTuning start(Classifier model, FineTuningOptions options) {
        return FineTuning.onLabels(model, Fixtures.TEXTS, Fixtures.LABELS, options);
    }

    private static void assertRefused(FineTuning run, Path file, String difference) {
        try (run) {
            assertThatIOException().isThrownBy(() -> run.resume(file)).withMessageContaining(difference);
            assertThat(run.steps()).isZero();
        }
    }

    @Test
    void everySettingThatChangesTheResultIsComparedByName() throws IOException {
        Path file = folder.resolve("run.safetensors");
        try (FineTuning run = start(classifier("bert"), WHOLE_BATCHES)) {
            run.step();
            run.step();
            run.save(file);
        }
        assertRefused(start(classifier("bert"), WHOLE_BATCHES.withEpochs(1)), file, "(epochs is 10 there and 1 here)");
        assertRefused(
                start(classifier("bert"), WHOLE_BATCHES.withNarrowActivations(true)),
                file,
                "(activations is exact there and e4m3 here)");
        assertRefused(
                start(classifier("bert"), WHOLE_BATCHES.withOptimizerBits(8)),
                file,
                "(optimizer-bits is 32 there and 8 here)");

        Policy policy = Policy.standard().exceptLayer("classifier");
        Classifier underPolicy = Classifier.forLabels(
                Fixtures.folder("bert"), Fixtures.LABELS, Generator.seeded(0), LoadOptions.DEFAULT.withPolicy(policy));
        assertRefused(start(underPolicy, WHOLE_BATCHES), file, "(policy differs)");
        Classifier inScope = classifier("bert");
        try (var _ = Autocast.to(DType.F32, policy)) {
            assertRefused(start(inScope, WHOLE_BATCHES), file, "(policy differs)");
        }

        Path copy = Fixtures.copy("bert", folder.resolve("copy"));
        Path config = copy.resolve("config.json");
        Files.writeString(config, Files.readString(config).replaceAll("(\"transformers_version\": \")", "$19"));
        try (FineTuning same = start(Classifier.forLabels(copy, Fixtures.LABELS, Generator.seeded(0)), WHOLE_BATCHES)) {
            same.resume(file);
            assertThat(same.steps()).isEqualTo(2);
        }
        Files.writeString(config, Files.readString(config).replace("\"gelu\"", "\"relu\""));
        assertRefused(
                start(Classifier.forLabels(copy, Fixtures.LABELS, Generator.seeded(0)), WHOLE_BATCHES),
                file,
                "(config is ");
    }

    @Test
    void adaptersWithAnotherAlphaAreRefused() throws IOException {
        Path file = folder.resolve("run.safetensors");
        Classifier first = classifier("bert");
        Classifier second = classifier("bert");
        Lora.addTo(first, path -> path.endsWith("query"), 2, 4, Generator.seeded(0));
        Lora.addTo(second, path -> path.endsWith("query"), 2, 8, Generator.seeded(0));
        try (FineTuning run = start(first, WHOLE_BATCHES)) {
            run.save(file);
        }
        assertRefused(start(second, WHOLE_BATCHES), file, "(LoRA alpha over rank is [2.0] there and [4.0] here)");
    }

    @Test
    void aLossThatIsNotFiniteStopsTheRunAndLeavesTheModel() throws IOException {
        Classifier model = classifier("bert");
        model.state().get("classifier.bias").fillInPlace(Double.NaN);
        float[] before = model.state().get("classifier.weight").toFloatArray();
        try (FineTuning run = start(model, 0, DType.F32, 0)) {
            assertThatThrownBy(run::step)
                    .isInstanceOf(ArithmeticException.class)
                    .hasMessageContaining("NaN at step 1");
        }
        assertThat(model.state().get("classifier.weight").toFloatArray()).isEqualTo(before);
        assertThatThrownBy(() -> model.predict("a")).hasMessageContaining("not finite");
    }
}
