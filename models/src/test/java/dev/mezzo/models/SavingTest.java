package dev.mezzo.models;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import com.fasterxml.jackson.databind.JsonNode;
import dev.mezzo.amp.Policy;
import dev.mezzo.core.DType;
import dev.mezzo.io.Output;
import dev.mezzo.io.Safetensors;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Layers;
import dev.mezzo.nn.Linear;
import dev.mezzo.nn.Sequential;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.text.Tokenizer;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class SavingTest {
    @TempDir
    Path folder;

    private static Map<String, String> contents(Path folder) throws IOException {
        Map<String, String> contents = new TreeMap<>();
        try (Stream<Path> files = Files.walk(folder)) {
            for (Path file : files.filter(Files::isRegularFile).toList()) {
                contents.put(folder.relativize(file).toString(), Arrays.toString(Files.readAllBytes(file)));
            }
        }
        return contents;
    }

    private JsonNode saved(String file) throws IOException {
        return Fixtures.json(folder.resolve("saved").resolve(file));
    }

    private <M extends Pretrained> M save(M model) throws IOException {
        model.save(folder.resolve("saved"));
        return model;
    }

    @Test
    void aFolderThatHoldsNoModelIsLeftAlone() throws IOException {
        Files.writeString(folder.resolve("vocab.txt"), "my words");
        Files.writeString(folder.resolve("config.json"), "{}");
        Map<String, String> before = contents(folder);
        Decoder model = Decoder.load(Fixtures.folder("gpt2"));
        assertThatIOException().isThrownBy(() -> model.save(folder)).withMessageContaining("holds no model");
        assertThat(contents(folder)).isEqualTo(before);
    }

    @ParameterizedTest
    @ValueSource(strings = {"llama3", "sentences"})
    void anotherModelIsReplacedWholeAndOtherFilesStay(String old) throws IOException {
        Decoder model = save(Decoder.load(Fixtures.folder("gpt2")));
        Path other = Fixtures.copy(old, folder.resolve("other"));
        for (Path each : List.of(other, folder.resolve("saved"))) {
            Files.writeString(each.resolve("notes.txt"), "mine");
        }
        model.save(other);
        assertThat(contents(other)).isEqualTo(contents(folder.resolve("saved")));
    }

    @Test
    void aSaveThatFailsLeavesTheOldModel() throws IOException {
        Embedder model = Embedder.load(Fixtures.copy("sentences", folder));
        Map<String, String> before = contents(folder);
        model.state().get("2_Dense.linear.bias").fillInPlace(1);
        Layers.all(model).get("encoder.layer.1.output.dense").free();
        assertThatIllegalStateException().isThrownBy(() -> model.save(folder));
        assertThat(contents(folder)).isEqualTo(before);
    }

    @ParameterizedTest
    @ValueSource(strings = {"llama3", "sentences", "bert-classifier"})
    void aModelNeedsItsFolderNoLongerOnceItIsLoaded(String name) throws IOException {
        Path source = Fixtures.copy(name, folder.resolve("source"));
        Files.writeString(
                Files.createDirectory(source.resolve("additional_chat_templates"))
                        .resolve("tools.jinja"),
                "a");
        Pretrained first = save(Fixtures.load(name, source));
        Pretrained model = Fixtures.load(name, source);
        Fixtures.delete(source);
        assertThat(model.tokenizer().encode("a tensor"))
                .isEqualTo(first.tokenizer().encode("a tensor"));
        model.save(source);
        assertThat(contents(source))
                .isEqualTo(contents(folder.resolve("saved")))
                .containsKeys("tokenizer.json", "additional_chat_templates/tools.jinja");
    }

    @Test
    void aModelThatItsConfigNoLongerDescribesIsRefused() throws IOException {
        Classifier model = Classifier.load(Fixtures.folder("bert-classifier"));
        Layers.replace(model, "classifier", new Linear(12, 5, Generator.seeded(0)));
        assertThatIllegalStateException().isThrownBy(() -> save(model)).withMessageContaining("'classifier.bias'");
    }

    /** transformers refuses a batch without such a token, and finds a text's end by it. */
    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            0    | {'pad_token': '</s>', 'padding_side': 'left'} | 0 | <pad>
            null | {'pad_token': {'content': '<unk>'}}           | 3 | <unk>
            -1   | {'model_max_length': 1e30}                    | 2 | </s>
            """)
    void aDecoderThatClassifiesAgreesWithItsTokenizerOnPadding(String stated, String settings, int id, String token)
            throws IOException {
        Path source = Fixtures.copy("llama", folder.resolve("source"));
        Fixtures.edit(source.resolve("config.json"), "{'pad_token_id': %s}".formatted(stated));
        Fixtures.edit(source.resolve("tokenizer_config.json"), settings);
        Classifier model = save(Classifier.forLabels(source, Fixtures.LABELS, Generator.seeded(0)));
        JsonNode tokenizer = saved("tokenizer_config.json");
        assertThat(saved("config.json").get("pad_token_id").asInt()).isEqualTo(id);
        assertThat(tokenizer.get("pad_token").toString()).contains(token);
        assertThat(tokenizer.get("padding_side").asText()).isEqualTo("right");
        assertThat(tokenizer.get("model_max_length").asInt()).isEqualTo(40);
        assertThat(Classifier.load(folder.resolve("saved")).predict(Fixtures.TEXTS))
                .isEqualTo(model.predict(Fixtures.TEXTS));
    }

    @Test
    void paddingIsNeverTheTokenThatEndsEveryText() throws IOException {
        Path source = Fixtures.copy("llama", folder.resolve("source"));
        Fixtures.edit(source.resolve("config.json"), "{'pad_token_id': null}");
        Fixtures.edit(source.resolve("special_tokens_map.json"), "{'pad_token': '</s>'}");
        Fixtures.edit(
                source.resolve("tokenizer.json"),
                "{'post_processor': {'type': 'BertProcessing', 'cls': ['<s>', 1], 'sep': ['</s>', 2]}}");
        Classifier model = save(Classifier.forLabels(source, Fixtures.LABELS, Generator.seeded(0)));
        assertThat(saved("special_tokens_map.json").get("pad_token").asText()).isEqualTo("<pad>");
        assertThat(Classifier.load(folder.resolve("saved")).predict(Fixtures.TEXTS))
                .isEqualTo(model.predict(Fixtures.TEXTS));
    }

    @Test
    void anEmbedderFromAPlainFolderStatesItsPooling() throws IOException {
        Embedder model = save(Embedder.load(Fixtures.folder("qwen3")));
        assertThat(saved("modules.json").findValuesAsText("path")).containsExactly("", "1_Pooling", "2_Normalize");
        assertThat(Embedder.load(folder.resolve("saved")).embed(Fixtures.TEXTS)).isEqualTo(model.embed(Fixtures.TEXTS));
    }

    @Test
    void aDenseModuleIsSavedWideForSentenceTransformers() throws IOException {
        Embedder model = save(
                Embedder.load(Fixtures.folder("sentences"), Policy.standard().withWeights(ScaledFormat.INT8, "*")));
        assertThat(Safetensors.load(folder.resolve("saved/2_Dense/model.safetensors")))
                .containsOnlyKeys("linear.weight", "linear.bias");
        Fixtures.assertClose(
                "vectors", Fixtures.outputs(Embedder.load(folder.resolve("saved"))), Fixtures.outputs(model), 1e-6);
    }

    private static void train(Layer model, double deviation) {
        Generator random = Generator.seeded(1);
        model.namedParameters().forEach((name, parameter) -> {
            if (name.contains("lora_B")) {
                parameter
                        .detach()
                        .copyInPlace(
                                random.normal(0, deviation, parameter.shape().toArray()));
            }
        });
    }

    /** The change is far smaller than a step of bf16, as it is after a short run at a low rate. */
    @ParameterizedTest
    @CsvSource({
        "llama, BF16,",
        "gpt2, BF16,",
        "qwen2, F16,",
        "llama, BF16, mxfp4",
        "gpt2, BF16, int4",
        "gpt2, F32, int8"
    })
    void aSmallChangeSurvivesSavingAndMerging(String name, DType dtype, String format) throws IOException {
        Decoder model = Decoder.load(
                Fixtures.folder(name),
                LoadOptions.DEFAULT.withDType(dtype).withWeights(format == null ? null : ScaledFormat.parse(format)));
        Lora.addTo(model, 4, Generator.seeded(0));

        Tensor before = Fixtures.outputs(model);
        train(model, 1e-4);
        Tensor adapted = Fixtures.outputs(model);
        double change = adapted.sub(before).norm().item();

        save(model);
        Lora.merge(model);
        for (Decoder merged : List.of(model, Decoder.load(folder.resolve("saved")))) {
            assertThat(Fixtures.outputs(merged).sub(adapted).norm().item()).isLessThan(change / 50);
        }
        assertThat(saved("config.json").get("dtype").asText()).isEqualTo("float32");
        assertThat(model.parameters()).noneMatch(Tensor::requiresGrad);
    }

    @ParameterizedTest
    @CsvSource({"qwen3,", "llama,", "gpt2, int8"})
    void anAdapterOnATiedHeadLeavesTheTableAlone(String name, String format) throws IOException {
        Decoder model = Decoder.load(
                Fixtures.folder(name),
                LoadOptions.DEFAULT.withWeights(format == null ? null : ScaledFormat.parse(format)));
        Lora.addTo(model, "lm_head"::equals, 4, 8, Generator.seeded(0));
        train(model, 0.2);
        Tensor adapted = Fixtures.outputs(model);
        save(model);
        Lora.merge(model);
        Fixtures.assertClose("merged", Fixtures.outputs(model), adapted, 1e-5);
        Fixtures.assertClose("saved", Fixtures.outputs(Decoder.load(folder.resolve("saved"))), adapted, 1e-5);
        assertThat(saved("config.json").get("tie_word_embeddings").asBoolean()).isFalse();
    }

    /** compressed-tensors can tie no scaled head, and matches its targets against the paths of the class that is loaded. */
    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aNarrowDecoderIsDescribedForEveryClassOfTransformers(boolean converted) throws IOException {
        if (converted) {
            FolderConverter.to(ScaledFormat.INT8).convert(Fixtures.folder("qwen3"), Output.to(folder.resolve("saved")));
        } else {
            save(Decoder.load(Fixtures.folder("qwen3"), ScaledFormat.INT8));
        }
        JsonNode config = saved("config.json");
        assertThat(config.get("tie_word_embeddings").asBoolean()).isFalse();
        assertThat(Safetensors.load(folder.resolve("saved/model.safetensors")))
                .containsKeys("lm_head.weight", "lm_head.weight_scale", "model.embed_tokens.weight_scale");
        List<String> patterns = new ArrayList<>();
        config.findValue("targets")
                .forEach(target -> patterns.add(target.asText().substring("re:".length())));
        for (String layer : List.of("lm_head", "embed_tokens", "layers.1.mlp.up_proj", "model.layers.1.mlp.up_proj")) {
            assertThat(patterns).filteredOn(layer::matches).hasSize(1);
        }
    }

    @Test
    void aConversionNeverWritesIntoItsSourceOrOverAModelUnasked() throws IOException {
        Path source = Fixtures.copy("sentences", folder.resolve("source"));
        Path other = Fixtures.copy("gpt2", folder.resolve("other"));
        Map<String, String> before = contents(folder);
        FolderConverter converter = FolderConverter.to(ScaledFormat.INT8);
        for (Output target : List.of(
                Output.to(source).withOverwrite(true),
                Output.to(source.resolve("2_Dense")).withOverwrite(true),
                Output.to(other))) {
            assertThatIOException().isThrownBy(() -> converter.convert(source, target));
        }
        assertThat(contents(folder)).isEqualTo(before);
    }

    @Test
    void linkedSettingsAreSavedButNoOtherProgramsFile() throws IOException {
        Path source = Fixtures.copy("llama", folder.resolve("source"));
        Path settings = source.resolve("generation_config.json");
        Files.createSymbolicLink(settings, Files.move(settings, folder.resolve("elsewhere.json")));
        Path secret = Files.writeString(folder.resolve("secret.json"), "{\"access_token\": \"private\"}");
        Files.createSymbolicLink(source.resolve("vocab.json"), secret);
        Files.createSymbolicLink(source.resolve("tokenizer_config.json"), secret);
        save(Decoder.load(source));
        assertThat(saved("generation_config.json")).isEqualTo(Fixtures.json(settings));
        assertThat(folder.resolve("saved/vocab.json")).doesNotExist();
        assertThat(saved("tokenizer_config.json").toString()).doesNotContain("private");
    }

    @Test
    void anAdapterOnATiedTransposedWeightMergesInItsLayout() {
        Generator random = Generator.seeded(0);
        Tensor weight = random.randn(4, 4);
        Layer model = new Sequential(Linear.transposed(weight, null), Linear.transposed(weight, null));
        Lora.addTo(model, "0"::equals, 2, 4, random);
        try (var _ = Autograd.off()) {
            model.namedParameters().get("0.lora_B.weight").fillInPlace(0.5);
        }
        Tensor x = random.randn(3, 4);
        Tensor adapted = model.forward(x);
        Lora.merge(model);
        Fixtures.assertClose("merged", model.forward(x), adapted, 1e-5);
    }

    /** The fixture's vocabulary is not byte-level, and transformers 5 would give it Qwen's class all the same. */
    @Test
    void aTokenizerClassThatGarblesTheVocabularyIsNotPassedOn() throws IOException {
        Decoder model = save(Decoder.load(Fixtures.folder("qwen3")));
        assertThat(saved("tokenizer_config.json").get("tokenizer_class").asText())
                .isEqualTo("PreTrainedTokenizerFast");
        assertThat(saved("tokenizer_config.json").get("model_input_names"))
                .map(JsonNode::asText)
                .containsExactly("input_ids", "attention_mask");
        assertThat(Tokenizer.from(folder.resolve("saved"))
                        .encodeBatch(Fixtures.TEXTS, 40)
                        .ids())
                .isEqualTo(model.tokenizer().encodeBatch(Fixtures.TEXTS, 40).ids());

        save(Embedder.load(Fixtures.folder("sentences")));
        assertThat(saved("tokenizer_config.json").get("tokenizer_class").asText())
                .isEqualTo("BertTokenizer");
    }

    @Test
    void aModelThatHasDivergedDoesNotReplaceTheLastGoodOne() throws IOException {
        Decoder model = save(Decoder.load(Fixtures.folder("qwen3")));
        Map<String, String> before = contents(folder);
        model.state().get("model.norm.weight").select(0, 1).fillInPlace(Double.NaN);
        assertThatIllegalStateException()
                .isThrownBy(() -> save(model))
                .withMessageContaining("'model.norm.weight' is not finite");
        assertThat(contents(folder)).isEqualTo(before);
    }
}
