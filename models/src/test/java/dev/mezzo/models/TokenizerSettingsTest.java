package dev.mezzo.models;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.tensor.Tensor;
import dev.mezzo.text.TokenBatch;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What a model makes of its tokenizer's start token and sides. */
class TokenizerSettingsTest {
    @TempDir
    Path folder;

    @Test
    void aTextThatSpellsTheStartTokenGetsOne() throws IOException {
        Decoder model = Decoder.load(Fixtures.folder("llama"));
        Sampling greedy = Sampling.GREEDY.withStopTokens();
        assertThat(model.tokenizer().encode("<s>a tensor")).startsWith(1, 1);
        assertThat(model.generate("<s>a tensor", 24, greedy)).isEqualTo(model.generate("a tensor", 24, greedy));
        assertThat(model.loss("<s>" + Fixtures.STORY, 16)).isEqualTo(model.loss(Fixtures.STORY, 16));
    }

    @ParameterizedTest
    @ValueSource(strings = {"gpt2", "qwen3", "bert", "bert-classifier", "qwen3-classifier", "sentences"})
    void paddingOnTheLeftChangesNoTextsResult(String name) throws IOException {
        Files.writeString(Fixtures.copy(name, folder).resolve("tokenizer_config.json"), "{\"padding_side\": \"left\"}");
        Pretrained model = Fixtures.load(name, folder);
        TokenBatch batch = model.tokenizer().encodeBatch(Fixtures.TEXTS, 40);
        assertThat(batch.mask()).startsWith(false);
        Tensor together = model.forward(batch);
        for (int row = 0; row < batch.size(); row++) {
            Tensor result = together.slice(0, row, row + 1);
            Fixtures.assertClose(
                    Fixtures.TEXTS.get(row),
                    result.rank() == 3 ? result.slice(1, batch.length() - batch.length(row), batch.length()) : result,
                    model.forward(model.tokenizer().encodeBatch(List.of(Fixtures.TEXTS.get(row)), 40)),
                    1e-5);
        }
    }
}
