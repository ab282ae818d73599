package dev.mezzo.models;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class LoadingTest {
    @TempDir
    Path folder;

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            bert | {'model_type': 'deberta'} | model_type: 'deberta' is not supported
            bert | {'position_embedding_type': 'relative_key'} | position_embedding_type: 'relative_key'
            bert | {'is_decoder': true} | is_decoder: true
            bert | {'hidden_act': 'mish'} | hidden_act: 'mish'
            bert | {'hidden_size': 15} | hidden_size is 15, but model.safetensors has
            bert | {'num_attention_heads': 5} | num_attention_heads is 5, which does not divide
            bert | {'num_hidden_layers': 1} | num_hidden_layers is 1, but model.safetensors has 2 layers
            bert | {'num_hidden_layers': 1000000} | num_hidden_layers is 1000000
            bert | {'vocab_size': 1e30} | vocab_size: must be a whole number
            bert | {'layer_norm_eps': -1} | layer_norm_eps: must be
            bert-classifier | {'id2label': {'0': 'a', '1': 'b'}} | the size of id2label is 2
            bert-classifier | {'id2label': {'0': 'a', '1': 'b', '7': 'c'}} | id2label.2: must be a string
            gpt2 | {'add_cross_attention': true} | add_cross_attention
            gpt2 | {'tie_word_embeddings': false} | describes a model with the tensor lm_head.weight
            llama3 | {'rope_parameters': {'rope_type': 'longrope'}} | rope_parameters.rope_type: 'longrope'
            llama | {'rope_scaling': {'type': 'linear'}} | rope_scaling.factor: must be at least 1
            llama | {'partial_rotary_factor': 0.5} | partial_rotary_factor
            llama | {'quantization_config': {'bits': 4}} | quantization_config
            llama3 | {'attention_bias': false} | describes a model without the tensor 'layers.0.self_attn.
            qwen2 | {'layer_types': ['sliding_attention'], 'use_sliding_window': true} | layer_types: must be a list of 2
            mistral | {'sliding_window': 0} | sliding_window: must be at least 1
            gemma3 | {'final_logit_softcapping': 30.0} | final_logit_softcapping: 30 is not supported
            gemma3 | {'rope_parameters': {'rope_theta': 5}} | rope_parameters: 'rope_theta' is not supported
            modernbert | {'classifier_pooling': 'max'} | classifier_pooling: 'max' is not supported
            roberta | {'pad_token_id': 39} | max_position_embeddings is 40, but the first position is 40
            """)
    void aConfigIsRefusedByItsField(String name, String fields, String message) throws IOException {
        Fixtures.edit(Fixtures.copy(name, folder).resolve("config.json"), fields);
        assertThatIOException()
                .isThrownBy(() -> Fixtures.load(name, folder))
                .withMessageContaining("config.json: " + message);
    }

    @Test
    void aFolderOfAnotherKindSaysWhatToDo() throws IOException {
        assertThatIOException()
                .isThrownBy(() -> Decoder.load(Fixtures.folder("bert")))
                .withMessageContaining("is an encoder");
        assertThatIOException()
                .isThrownBy(() -> Encoder.load(Fixtures.folder("gpt2")))
                .withMessageContaining("is a decoder");
        assertThatIOException()
                .isThrownBy(() -> Classifier.load(Fixtures.folder("bert")))
                .withMessageContaining("mezzo finetune");
        assertThatIOException().isThrownBy(() -> Encoder.load(folder)).withMessageContaining("has no config.json");
    }

    @ParameterizedTest
    @CsvSource({"gemma3, ''", "roberta, ''", "sentences, 2_Dense"})
    void pickledWeightsGiveTheSameModel(String name, String subfolder) throws IOException {
        Path target = Fixtures.copy(name, folder).resolve(subfolder);
        Files.delete(target.resolve("model.safetensors"));
        try (Stream<Path> files = Files.list(Path.of("src/test/resources/pickled", name, subfolder))) {
            for (Path file : files.toList()) {
                Files.copy(file, target.resolve(file.getFileName()));
            }
        }
        Pretrained expected = Fixtures.load(name, Fixtures.folder(name));
        Pretrained model = Fixtures.load(name, folder);
        assertThat(model.parameters()).hasSameSizeAs(expected.parameters());
        Fixtures.assertClose("pickled", Fixtures.outputs(model), Fixtures.outputs(expected), 0);

        model.save(folder);
        assertThat(target.toFile().list()).noneMatch(file -> file.contains(".bin"));
        Fixtures.assertClose("saved", Fixtures.outputs(Fixtures.load(name, folder)), Fixtures.outputs(expected), 0);
    }

    @Test
    void anEncoderIsFoundUnderItsPrefixAndRunsWithoutATokenizer() throws IOException {
        Fixtures.editWeights(Fixtures.copy("bert", folder), tensors -> {
            Map.copyOf(tensors).forEach((name, tensor) -> tensors.put("bert." + name, tensors.remove(name)));
            tensors.put("cls.predictions.bias", Tensor.zeros(96));
        });
        Files.delete(folder.resolve("tokenizer.json"));
        Map<String, Tensor> expected = Fixtures.expected("bert");
        Encoder model = Encoder.load(folder);
        Fixtures.assertClose(
                "output",
                model.forward(expected.get("ids"), expected.get("mask"), expected.get("types")),
                expected.get("output"),
                1e-5);
        assertThatThrownBy(model::tokenizer).hasMessageContaining("tokenizer.json");
    }

    @ParameterizedTest
    @CsvSource({"1, true", "1, false", "2, true"})
    void aTiedHeadMayBeStoredTooOrAloneAndWinsIfItDiffers(int factor, boolean keepsTable) throws IOException {
        String table = "model.embed_tokens.weight";
        Fixtures.editWeights(
                Fixtures.copy("qwen3", folder),
                tensors -> tensors.put(
                        "lm_head.weight", (keepsTable ? tensors.get(table) : tensors.remove(table)).mul(factor)));
        Map<String, Tensor> expected = Fixtures.expected("qwen3");
        Decoder model = Decoder.load(folder);
        Fixtures.assertClose(
                "logits",
                model.forward(expected.get("ids").slice(0, 0, 1)),
                expected.get("output").slice(0, 0, 1).mul(factor),
                1e-5);
        assertThat(model.namedParameters().size() - model.parameters().size()).isEqualTo(factor == 1 ? 1 : 0);
    }

    @ParameterizedTest
    @ValueSource(strings = {"llama", "bert-classifier", "sentences", "bert"})
    void aTokenizerThatCannotBeReadFailsTheLoad(String name) throws IOException {
        Files.writeString(Fixtures.copy(name, folder).resolve("tokenizer.json"), "{");
        assertThatIOException().isThrownBy(() -> Fixtures.load(name, folder)).withMessageContaining("tokenizer.json");
        assertThat(Fixtures.outputs(Fixtures.load(name, folder, LoadOptions.DEFAULT.withoutTokenizer()))
                        .toFloatArray())
                .isEqualTo(Fixtures.outputs(Fixtures.load(name, Fixtures.folder(name)))
                        .toFloatArray());
    }

    @Test
    void aHeadForTokensIsNoClassifier() throws IOException {
        Fixtures.edit(
                Fixtures.copy("bert-classifier", folder).resolve("config.json"),
                "{'architectures': ['BertForTokenClassification']}");
        assertThat(Classifier.isIn(folder)).isFalse();
    }

    @Test
    void aCastThatWouldOverflowIsRefused() throws IOException {
        Fixtures.editWeights(
                Fixtures.copy("qwen3", folder),
                tensors -> tensors.get("model.norm.weight").mulInPlace(1e6));
        assertThatIOException()
                .isThrownBy(() -> Decoder.load(folder, DType.F16))
                .withMessageContainingAll("'model.norm.weight' holds", "overflows F16", "bf16 or f32");
        assertThat(Decoder.load(folder, DType.BF16).parameters())
                .allMatch(parameter -> parameter.dtype() == DType.BF16);
    }

    @Test
    void noFileOutsideTheFolderIsReadOrPassedOn() throws IOException {
        Path model = Fixtures.copy("sentences", folder.resolve("model"));
        Files.createSymbolicLink(model.resolve("vocab.txt"), Files.writeString(folder.resolve("secret"), "private"));
        Embedder.load(model).save(folder.resolve("saved"));
        assertThat(folder.resolve("saved/vocab.txt")).doesNotExist();

        Files.createSymbolicLink(
                model.resolve("1_Pooling"), Files.move(model.resolve("1_Pooling"), folder.resolve("outside")));
        assertThatIOException()
                .isThrownBy(() -> Embedder.load(model))
                .withMessageContaining("outside the model's folder");
        Path modules = model.resolve("modules.json");
        Files.writeString(modules, Files.readString(modules).replace("1_Pooling", "../outside"));
        assertThatIOException()
                .isThrownBy(() -> Embedder.load(model))
                .withMessageContaining("modules.json: [1].path: must be a folder inside");
    }

    @Test
    void aNameIsFoundInTheHubsCacheThroughItsLinks() throws IOException {
        Path repository = folder.resolve("hub/models--someone--tiny");
        Path blobs = Fixtures.copy("llama3", repository.resolve("blobs"));
        Path snapshot = Files.createDirectories(repository.resolve("snapshots/abc"));
        try (Stream<Path> files = Files.list(blobs)) {
            for (Path blob : files.toList()) {
                Files.createSymbolicLink(snapshot.resolve(blob.getFileName()), snapshot.relativize(blob));
            }
        }
        Map<String, String> environment = Map.of("HF_HOME", "~/", "HOME", folder.toString());
        assertThat(Hub.find("someone/tiny", environment)).isEqualTo(snapshot);
        Files.createDirectories(repository.resolve("snapshots/old"));
        Files.writeString(Files.createDirectories(repository.resolve("refs")).resolve("main"), "abc");
        assertThat(Hub.find("tiny", environment)).isEqualTo(snapshot);
        for (String home : List.of("~", "$DIR", "${DIR}/.")) {
            Map<String, String> moved = Map.of("HF_HOME", home, "HOME", folder.toString(), "DIR", folder.toString());
            assertThat(Hub.find("tiny", moved).normalize()).isEqualTo(snapshot);
        }
        assertThatIOException()
                .isThrownBy(() -> Hub.find("someone/else", environment))
                .withMessageContaining("mezzo pull someone/else");

        Decoder model = Decoder.load(snapshot);
        model.save(folder.resolve("saved"));
        assertThat(folder.resolve("saved/generation_config.json")).isRegularFile();
    }

    @Test
    void anEncoderReadsAnOlderVocabulary() throws IOException {
        Files.delete(Fixtures.copy("bert", folder).resolve("tokenizer.json"));
        Files.writeString(folder.resolve("vocab.txt"), "[PAD]\n[CLS]\n[SEP]\n[UNK]\n[MASK]\ntensor\n");
        assertThat(Encoder.load(folder).tokenizer().encode("tensor")).containsExactly(1, 5, 2);
    }
}
