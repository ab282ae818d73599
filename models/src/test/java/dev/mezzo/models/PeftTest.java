package dev.mezzo.models;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import com.fasterxml.jackson.databind.JsonNode;
import dev.mezzo.core.DType;
import dev.mezzo.io.Safetensors;
import dev.mezzo.io.TensorFile;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The adapters that scripts/fixtures/peft_adapters.py made with PEFT. */
class PeftTest {
    private static final Path ADAPTERS = Path.of("src/test/resources/peft");
    private static final String CONFIG = "adapter_config.json";
    private static final String WEIGHTS = "adapter_model.safetensors";

    @TempDir
    Path folder;

    private static Pretrained adapted(String name, Path adapter) throws IOException {
        Pretrained model = Fixtures.load(name, Fixtures.folder(name));
        Lora.load(model, adapter);
        return model;
    }

    private static Set<String> names(Path file) throws IOException {
        try (TensorFile opened = TensorFile.open(file)) {
            return opened.names();
        }
    }

    private Path copy(String name) throws IOException {
        for (String file : List.of(CONFIG, WEIGHTS)) {
            Files.copy(ADAPTERS.resolve(name).resolve(file), folder.resolve(file));
        }
        return folder;
    }

    @ParameterizedTest
    @ValueSource(strings = {"mistral", "gpt2", "gemma3", "xlm-roberta-classifier"})
    void anAdapterGivesWhatPeftGivesHoweverItIsSaved(String name) throws IOException {
        Tensor expected =
                Safetensors.load(ADAPTERS.resolve(name + ".safetensors")).get("output");
        Pretrained model = adapted(name, ADAPTERS.resolve(name));
        Fixtures.assertClose("loaded", Fixtures.outputs(model), expected, 1e-5);

        Path adapter = folder.resolve("adapter");
        Lora.save(model, adapter);
        Fixtures.assertClose("saved", Fixtures.outputs(adapted(name, adapter)), expected, 1e-5);
        assertThat(names(adapter.resolve(WEIGHTS)))
                .isEqualTo(names(ADAPTERS.resolve(name).resolve(name.equals("gpt2") ? "adapter_model.bin" : WEIGHTS)));

        model.save(folder.resolve("merged"));
        Fixtures.assertClose("merged", Fixtures.outputs(Fixtures.load(name, folder.resolve("merged"))), expected, 1e-5);
    }

    @Test
    void copiesOfAWrappedBiasAndAnAbsentPoolerArePassedOver() throws IOException {
        String name = "xlm-roberta-classifier";
        Map<String, Tensor> tensors = new HashMap<>(Safetensors.load(copy(name).resolve(WEIGHTS)));
        Tensor other = tensors.get("base_model.model.classifier.dense.bias").add(1);
        tensors.put("base_model.model.classifier.original_module.dense.bias", other);
        tensors.put("base_model.model.classifier.modules_to_save.dense.bias", other);
        tensors.put("base_model.model.pooler.dense.lora_A.weight", Tensor.ones(2, other.numel()));
        Safetensors.save(folder.resolve(WEIGHTS), tensors, Map.of());
        Tensor expected =
                Safetensors.load(ADAPTERS.resolve(name + ".safetensors")).get("output");
        Fixtures.assertClose("loaded", Fixtures.outputs(adapted(name, folder)), expected, 1e-5);
    }

    @Test
    void dropoutAppliesOnlyInTraining() throws IOException {
        Pretrained model = adapted("mistral", ADAPTERS.resolve("mistral"));
        float[] still = Fixtures.outputs(model).toFloatArray();
        model.train();
        assertThat(Fixtures.outputs(model).toFloatArray()).isNotEqualTo(still);
    }

    @Test
    void anAdapterFitsANarrowModelAndOneWithoutItsHead() throws IOException {
        Pretrained narrow = Decoder.load(Fixtures.folder("mistral"), ScaledFormat.INT8);
        Lora.load(narrow, ADAPTERS.resolve("mistral"));
        Pretrained wide = adapted("mistral", ADAPTERS.resolve("mistral"));
        Fixtures.assertClose("narrow", Fixtures.outputs(narrow), Fixtures.outputs(wide), 0.05);

        wide.save(folder);
        Embedder bare = Embedder.load(Fixtures.folder("mistral"));
        Lora.load(bare, ADAPTERS.resolve("mistral"));
        Fixtures.assertClose("bare", Fixtures.outputs(bare), Fixtures.outputs(Embedder.load(folder)), 1e-5);
    }

    private static Classifier classifier(List<String> labels, long seed) throws IOException {
        return Classifier.forLabels(Fixtures.folder("roberta"), labels, Generator.seeded(seed));
    }

    @Test
    void aNewHeadGoesWithItsAdapterAndItsLabels() throws IOException {
        Classifier model = classifier(Fixtures.LABELS, 0);
        Lora.addTo(model, 2, Generator.seeded(0));
        model.requiresGrad(false);
        Lora.save(model, folder);
        JsonNode config = Fixtures.json(folder.resolve(CONFIG));
        assertThat(config.get("modules_to_save").toString()).isEqualTo("[\"classifier\"]");
        assertThat(config.get("task_type").asText()).isEqualTo("SEQ_CLS");

        Classifier again = classifier(Fixtures.LABELS, 1);
        Lora.load(again, folder);
        assertThat(again.probabilities(Fixtures.TEXTS)).isDeepEqualTo(model.probabilities(Fixtures.TEXTS));
        assertThatIOException()
                .isThrownBy(() -> Lora.load(classifier(List.of("a", "b", "c"), 0), folder))
                .withMessageContaining("trained for the labels");
    }

    @Test
    void savingReplacesAnAdapterAndNothingElse() throws IOException {
        Pretrained model = adapted("gpt2", ADAPTERS.resolve("gpt2"));
        Files.writeString(copy("mistral").resolve("tokenizer.json"), "{}");
        Lora.save(model, folder);
        assertThat(folder.toFile().list()).containsExactlyInAnyOrder(CONFIG, WEIGHTS, "tokenizer.json");
        assertThat(names(folder.resolve(WEIGHTS))).allMatch(name -> name.contains("transformer."));

        Path whole = Fixtures.copy("gpt2", folder.resolve("whole"));
        assertThatIOException().isThrownBy(() -> Lora.save(model, whole)).withMessageContaining("holds a model");
        assertThatIllegalStateException()
                .isThrownBy(() -> Lora.load(model, folder))
                .withMessageContaining("Lora.merge");
        Lora.merge(model);
        assertThatIllegalStateException()
                .isThrownBy(() -> Lora.save(model, folder))
                .withMessageContaining("no adapters");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            {'peft_type': 'IA3'} | peft_type: 'IA3' is not supported
            {'use_dora': true} | use_dora: true is not supported
            {'use_something_new': true} | use_something_new: true is not supported
            {'layer_replication': [[0, 2]]} | layer_replication: this field
            {'init_lora_weights': 'pissa'} | init_lora_weights: 'pissa' is not supported
            {'r': 1000000} | r is 1000000, but
            {'lora_alpha': 1e300} | lora_alpha: must be
            {'rank_pattern': {'v_proj': 0}} | rank_pattern.v_proj: must be at least 1
            {'alpha_pattern': {'(.*)*x': 1}} | alpha_pattern: '(.*)*x' is not supported
            {'alpha_pattern': {'[': 1}} | alpha_pattern: '[' is not supported
            """)
    void aConfigIsRefusedByItsField(String fields, String message) throws IOException {
        Fixtures.edit(copy("mistral").resolve(CONFIG), fields);
        assertThatIOException()
                .isThrownBy(() -> adapted("mistral", folder))
                .withMessageContaining(CONFIG + ": " + message);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            model.layers.1.mlp.down_proj.lora_B.weight | 16 | NaN | is not finite
            model.layers.1.mlp.down_proj.lora_B.weight | 17 | 0 | needs floats [16, 2]
            model.layers.1.mlp.up_proj.lora_B.weight | 20 | 0 | it lacks
            model.layers.2.mlp.down_proj.lora_B.weight | 16 | 0 | has no layer
            model.norm.lora_B.weight | 16 | 0 | is no linear layer
            model.embed_tokens.lora_embedding_B | 16 | 0 | is not supported
            score.weight | 16 | 0 | same kind of head
            """)
    void aTensorThatDoesNotFitChangesNothing(String name, long rows, double value, String message) throws IOException {
        Path file = copy("mistral").resolve(WEIGHTS);
        Map<String, Tensor> tensors = Safetensors.load(file);
        tensors.put("base_model.model." + name, Tensor.full(value, DType.F32, rows, 2));
        Safetensors.save(file, tensors, Map.of());
        Decoder model = Decoder.load(Fixtures.folder("mistral"));
        assertThatIOException()
                .isThrownBy(() -> Lora.load(model, folder))
                .withMessageStartingWith(file + ": ")
                .withMessageContaining(message);
        assertThat(Lora.isIn(model)).isFalse();
        assertThat(model.parameters()).allMatch(Tensor::requiresGrad);
    }
}
