package dev.mezzo.models;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.fasterxml.jackson.databind.util.RawValue;
import dev.mezzo.core.DType;
import dev.mezzo.core.Memory;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Damages each JSON file of a model in seeded ways. The heap is capped in the pom, and tensors are capped here. */
@Tag("heavy")
class DamagedFolderTest {
    private static final int TRIALS = 40;
    private static final List<String> VALUES = List.of(
            "null",
            "-1",
            "0",
            "1",
            "3",
            "0.5",
            "16777216",
            "2147483647",
            "1e308",
            "99999999999999999999",
            "NaN",
            "true",
            "\"\"",
            "\"../x\"",
            "\"\\u001b[2J\"",
            "[]",
            "{}",
            "[[1]]",
            "{\"type\": 1}");

    @ParameterizedTest
    @Timeout(60)
    @CsvSource({
        "bert-classifier, config.json",
        "distilbert, config.json",
        "gpt2, config.json",
        "llama3, config.json",
        "qwen2, config.json",
        "llama3, model.safetensors.index.json",
        "llama, generation_config.json",
        "llama, tokenizer.json",
        "sentences, modules.json",
        "sentences, 1_Pooling/config.json",
        "sentences, 2_Dense/config.json",
        "sentences, sentence_bert_config.json",
        "sentences, config_sentence_transformers.json",
        "sentences, tokenizer_config.json"
    })
    void aDamagedFileWorksOrIsRefusedByName(String name, String fileName, @TempDir Path folder) throws IOException {
        Path file = Fixtures.copy(name, folder).resolve(fileName);
        JsonNode original = Fixtures.json(file);
        Random random = new Random(fileName.hashCode());
        long limit = Memory.limit();
        Memory.setLimit(Memory.liveBytes() + (64 << 20));
        int refused = 0;
        try {
            // Written again as the damaged files are, so that those are refused for their damage alone.
            Files.writeString(file, original.toString());
            use(Fixtures.load(name, folder));
            for (int i = 0; i < TRIALS; i++) {
                String damaged = damaged(original, random);
                Files.writeString(file, damaged);
                try {
                    use(Fixtures.load(name, folder));
                } catch (IOException | UncheckedIOException | IllegalArgumentException e) {
                    assertThat(e.getMessage())
                            .as(damaged)
                            .containsPattern("\\.json|positions|special tokens")
                            .doesNotContain("\u001b");
                    refused++;
                }
            }
        } finally {
            Memory.setLimit(limit);
        }
        assertThat(refused).isPositive();
    }

    private static void use(Pretrained model) {
        try {
            switch (model) {
                case Embedder embedder -> embedder.embed("a");
                case Classifier classifier -> classifier.predict("a");
                case TokenClassifier tagger -> tagger.entities("a");
                case Decoder decoder -> decoder.generate("a", 1, Sampling.GREEDY);
                case Encoder encoder -> encoder.forward(Tensor.zeros(DType.I64, 1, 1));
            }
        } finally {
            model.free();
        }
    }

    /** Cuts the text short, or replaces the value at the end of a random walk from the root. */
    private static String damaged(JsonNode original, Random random) {
        if (random.nextInt(10) == 0) {
            return original.toString()
                    .substring(0, random.nextInt(original.toString().length()));
        }
        JsonNode root = original.deepCopy();
        JsonNode node = root;
        while (true) {
            int index = random.nextInt(node.size());
            String key =
                    node.isObject() ? List.copyOf(node.properties()).get(index).getKey() : null;
            JsonNode child = key == null ? node.get(index) : node.get(key);
            if (child.isEmpty() || random.nextInt(4) == 0) {
                RawValue value = new RawValue(VALUES.get(random.nextInt(VALUES.size())));
                if (key == null) {
                    ((ArrayNode) node).setRawValue(index, value);
                } else {
                    ((ObjectNode) node).putRawValue(key, value);
                }
                return root.toString();
            }
            node = child;
        }
    }
}
