package dev.mezzo.models;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import com.fasterxml.jackson.databind.JsonNode;
import dev.mezzo.core.DType;
import dev.mezzo.models.internal.folder.FolderFields;
import dev.mezzo.models.internal.folder.FolderFields.Handling;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

/** Holds the table of fields against the loader, and both against what scripts/fixtures/folder_fields.py recorded. */
class FolderFieldsTest {
    private static final Tensor IDS =
            Tensor.arange(3, 96, 3, DType.I64).unsqueeze(0).persist();

    /** No field can have this value. */
    private static final String NONSENSE = "[{'a': 1}]";

    @TempDir
    Path folder;

    private static JsonNode recorded(String part) throws IOException {
        return Fixtures.json(Fixtures.folder("fields.json")).get(part);
    }

    private static List<JsonNode> elements(JsonNode list) {
        List<JsonNode> elements = new ArrayList<>();
        list.forEach(elements::add);
        return elements;
    }

    @Test
    void theTableHasEveryFieldThatTheTwoLibrariesRead() throws IOException {
        Map<String, Map<String, FolderFields.Entry>> table = FolderFields.sections();
        assertThat(recorded("names")).hasSizeGreaterThan(12);
        for (Map.Entry<String, JsonNode> section : recorded("names").properties()) {
            Set<String> listed = new HashSet<>(table.get(section.getKey()).keySet());
            if (section.getKey().matches("[a-z0-9]+")) {
                listed.addAll(table.get("config.json").keySet());
                listed.addAll(List.of("bos_token_id", "eos_token_id"));
            }
            assertThat(listed.stream().map(path -> path.split("\\.", -1)[0]))
                    .as(section.getKey())
                    .containsAll(elements(section.getValue()).stream()
                            .map(JsonNode::asText)
                            .toList());
        }
    }

    /** A model, one of its files, and JSON for that file with a place for the fields of a section. */
    record Site(String section, String model, String file, String template) {
        Site(String section, String model, String file) {
            this(section, model, file, "{%s}");
        }

        /** Returns what the model gives, or the message with which it is refused. */
        Object resultWith(String path, String value, Path folder) throws IOException {
            Fixtures.delete(folder);
            String[] names = path.replace("*", "other").split("\\.", -1);
            String field = "'" + String.join("': {'", names) + "': " + value + "}".repeat(names.length - 1);
            Fixtures.edit(Fixtures.copy(model, folder).resolve(file), template.formatted(field));
            try (var _ = MemoryScope.open()) {
                Pretrained loaded = file.equals("config.json") && model.equals("bert")
                        ? Classifier.forLabels(folder, Fixtures.LABELS, Generator.seeded(0))
                        : Fixtures.load(model, folder);
                try {
                    return Arrays.deepHashCode(new Object[] {
                        Fixtures.outputs(loaded).toFloatArray(),
                        loaded instanceof Decoder decoder ? decoder.generate("a", 2, Sampling.seeded(0)) : "",
                        loaded instanceof Embedder embedder ? embedder.embed(Fixtures.STORY) : ""
                    });
                } finally {
                    loaded.free();
                }
            } catch (IOException | UncheckedIOException refusal) {
                return refusal.getMessage();
            }
        }
    }

    private static final List<Site> SITES = List.of(
            new Site("config.json", "bert-classifier", "config.json", "{'id2label': null, 'num_labels': 3, %s}"),
            new Site("config.json", "bert", "config.json"),
            new Site("bert", "bert-classifier", "config.json"),
            new Site("distilbert", "distilbert-classifier", "config.json"),
            new Site("gpt2", "gpt2", "config.json"),
            new Site("roberta", "roberta", "config.json"),
            new Site("xlm-roberta", "xlm-roberta-classifier", "config.json"),
            new Site("mpnet", "mpnet-classifier", "config.json"),
            new Site("modernbert", "modernbert-classifier", "config.json"),
            new Site("mistral", "mistral", "config.json", "{'rope_parameters': {'rope_type': 'yarn'}, %s}"),
            new Site("gemma3_text", "gemma3", "config.json"),
            new Site("llama", "llama3", "config.json"),
            new Site("llama", "llama", "config.json"),
            new Site(
                    "qwen2",
                    "qwen2",
                    "config.json",
                    "{'use_sliding_window': true, 'sliding_window': 40, 'layer_types': null, 'rope_parameters': {'rope_type': 'yarn'}, %s}"),
            new Site(
                    "qwen3",
                    "qwen3",
                    "config.json",
                    "{'use_sliding_window': true, 'sliding_window': 40, 'layer_types': null, 'rope_parameters': {'rope_type': 'yarn'}, %s}"),
            new Site("rope_parameters", "qwen3", "config.json", "{'rope_parameters': {'type': 'yarn', %s}}"),
            new Site(
                    "rope_parameters",
                    "qwen3",
                    "config.json",
                    "{'rope_parameters': {'type': 'llama3', 'factor': 2, 'low_freq_factor': 1, 'high_freq_factor': 4, %s}}"),
            new Site("generation_config.json", "gpt2", "generation_config.json"),
            new Site(
                    "modules.json",
                    "sentences",
                    "modules.json",
                    "[{'type': 'Transformer', %s}, {'type': 'Pooling', 'path': '1_Pooling'}]"),
            new Site("config_sentence_transformers.json", "sentences", "config_sentence_transformers.json"),
            new Site("sentence_bert_config.json", "sentences", "sentence_bert_config.json"),
            new Site("Pooling", "sentences", "1_Pooling/config.json"),
            new Site("Dense", "sentences", "2_Dense/config.json"),
            new Site("Normalize", "sentences", "3_Normalize/config.json"));

    static Stream<String> sections() {
        return FolderFields.sections().keySet().stream()
                .filter(section -> !section.matches("Dropout|adapter_config.json"));
    }

    /** A field is read if nonsense in it is refused by its name, and is harmless if nonsense changes nothing. */
    @ParameterizedTest
    @MethodSource("sections")
    @Tag("heavy")
    void everyFieldIsHandledAsTheTableSays(String section) throws IOException {
        List<Site> sites =
                SITES.stream().filter(site -> site.section.equals(section)).toList();
        Object plain = sites.getFirst().resultWith("absent", "null", folder);
        assertThat(plain).isInstanceOf(Integer.class);
        for (var field : FolderFields.sections().get(section).entrySet()) {
            String path = field.getKey();
            if (field.getValue().handling() == Handling.HARMLESS) {
                assertThat(sites.getFirst().resultWith(path, NONSENSE, folder))
                        .as(path)
                        .isEqualTo(plain);
                continue;
            }
            List<Object> results = new ArrayList<>();
            for (Site site : sites) {
                results.add(site.resultWith(path, NONSENSE, folder));
            }
            assertThat(results).as(path).anyMatch(result -> result.toString().contains(path.replace("*", "other")));
            String neutral = field.getValue().neutral();
            if (neutral != null) {
                String value = neutral.matches("true|false")
                        ? neutral
                        : neutral.matches("\\d") ? neutral + ".0" : "'" + neutral + "'";
                assertThat(sites.getFirst().resultWith(path, value, folder))
                        .as(path)
                        .isEqualTo(plain);
            }
        }
    }

    static Stream<Arguments> cases() throws IOException {
        return elements(recorded("cases")).stream()
                .map(each -> Arguments.of(
                        each.get("use").asText(), each.get("model").asText(), each.get("edits"), each.get("expected")));
    }

    @ParameterizedTest(name = "{0} {1} {2}")
    @MethodSource("cases")
    void aChangedFolderGivesWhatTheTwoLibrariesGive(String use, String model, JsonNode edits, JsonNode recorded)
            throws IOException {
        Fixtures.copy(model, folder);
        for (Map.Entry<String, JsonNode> edit : edits.properties()) {
            Fixtures.edit(folder.resolve(edit.getKey()), edit.getValue());
        }
        double[] expected =
                elements(recorded).stream().mapToDouble(JsonNode::asDouble).toArray();
        switch (use) {
            case "greedy" -> assertGreedyText(expected);
            case "sample" -> assertDraws(expected);
            case "embed" -> {
                List<String> texts = elements(recorded("texts")).stream()
                        .map(JsonNode::asText)
                        .toList();
                Embedder embedder = Embedder.load(folder);
                Fixtures.assertClose(use, Fixtures.matrix(embedder.embed(texts)).flatten(), Tensor.of(expected), 1e-5);
                assertThat(embedder.width()).isEqualTo(expected.length / texts.size());
            }
            default -> {
                Tensor all = Fixtures.load(model, folder).forward(IDS).flatten();
                Fixtures.assertClose(
                        use, all.slice(0, all.numel() - expected.length, all.numel()), Tensor.of(expected), 1e-5);
            }
        }
    }

    /** transformers returns the stop token too. */
    private void assertGreedyText(double[] expected) throws IOException {
        Decoder decoder = Decoder.load(folder);
        long[] ids = Arrays.stream(expected).mapToLong(id -> (long) id).toArray();
        boolean stopped = LongStream.of(decoder.endTokens()).anyMatch(end -> end == ids[ids.length - 1]);
        assertThat(decoder.generate(IDS.slice(1, 0, 4).toLongArray(), 20, Sampling.GREEDY, _ -> {}))
                .containsExactly(Arrays.copyOf(ids, stopped ? ids.length - 1 : ids.length));
    }

    private void assertDraws(double[] expected) throws IOException {
        Decoder decoder = Decoder.load(folder);
        Tensor prompt = IDS.slice(1, 0, 4);
        Tensor logits = decoder.forward(prompt).select(0, 0).select(0, -1);
        SamplingTest.assertShares(
                seed -> decoder.sampler(Sampling.seeded(seed), prompt.toLongArray())
                        .next(logits),
                expected);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            bert      | config.json | {'auto_map': {'AutoModel': 'alibi.Model'}} | auto_map.AutoModel: 'alibi.Model' is not supported
            llama     | adapter_config.json | {'peft_type': 'LORA'} | this folder holds an adapter
            sentences | sentence_bert_config.json | {'modality_config': {'message': {'method': 'forward'}}} | modality_config.message: this field
            sentences | config_sentence_transformers.json | {'model_type': 'SparseEncoder'} | model_type: 'SparseEncoder' is not supported
            sentences | 2_Dense/config.json | {'activation_function': 'mine.GELU'} | activation_function: 'mine.GELU' is not supported
            sentences | sentence_bert_config.json | {'max_seq_length': 1} | max_seq_length: must be at least 2
            gpt2      | generation_config.json | {'top_p': 2} | top_p: must be a probability
            """)
    void whatMezzoCannotApplyIsRefusedByName(String model, String file, String fields, String message)
            throws IOException {
        Fixtures.edit(Fixtures.copy(model, folder).resolve(file), fields);
        assertThatIOException()
                .isThrownBy(() -> Fixtures.load(model, folder))
                .withMessageContaining(file + ": " + message);
    }

    @Test
    void beamSearchBarsGeneratingAndNothingElse() throws IOException {
        Fixtures.edit(Fixtures.copy("gpt2", folder).resolve("generation_config.json"), "{'num_beams': 4}");
        Decoder model = Decoder.load(folder);
        assertThat(model.loss(Fixtures.STORY, 16))
                .isCloseTo(Fixtures.expected("gpt2").get("story_loss").item(), within(1e-5));
        assertThatThrownBy(() -> model.generate("a", 1, Sampling.GREEDY))
                .hasMessageContaining("generation_config.json: num_beams: 4 is not supported");
    }

    @Test
    void dynamicScalingRefusesTheLengthsThatItWouldChange() throws IOException {
        Fixtures.edit(
                Fixtures.copy("llama", folder).resolve("config.json"),
                "{'rope_scaling': {'type': 'dynamic', 'factor': 2}}");
        Decoder model = Decoder.load(folder);
        assertThatIllegalArgumentException()
                .isThrownBy(() -> model.forward(Tensor.zeros(DType.I64, 1, 41)))
                .withMessageContaining("40 positions");
    }
}
