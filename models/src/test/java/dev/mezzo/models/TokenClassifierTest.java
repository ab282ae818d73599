package dev.mezzo.models;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import com.fasterxml.jackson.databind.JsonNode;
import dev.mezzo.models.TokenClassifier.Aggregation;
import dev.mezzo.models.TokenClassifier.Entity;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class TokenClassifierTest {
    @TempDir
    Path folder;

    private TokenClassifier model(String name) throws IOException {
        Fixtures.edit(
                Fixtures.copy(name, folder.resolve(name)).resolve("config.json"),
                name.startsWith("bert")
                        ? "{'id2label': {'0': 'B-X', '1': 'I-X', '2': 'O'}}"
                        : "{'id2label': {'0': 'O', '1': 'I-X', '2': 'B-X'}}");
        return TokenClassifier.load(folder.resolve(name));
    }

    /** The pipeline counts code points, and may start a span with a space. */
    @ParameterizedTest
    @ValueSource(strings = {"bert-tokens", "gpt2-tokens"})
    void entitiesAreThoseOfTransformersPipeline(String name) throws IOException {
        TokenClassifier model = model(name);
        List<String> texts = Fixtures.taskTexts("sentences");
        for (Aggregation way : Aggregation.values()) {
            JsonNode recorded = Fixtures.task(name + " " + way.name().toLowerCase(Locale.ROOT));
            List<List<Entity>> found = model.entities(texts, way);
            assertThat(found.getFirst()).isNotEmpty();
            for (int i = 0; i < texts.size(); i++) {
                String text = texts.get(i);
                List<Entity> expected = Fixtures.elements(recorded.get(i))
                        .map(entity -> {
                            int start = text.offsetByCodePoints(0, entity.get(1).asInt());
                            String span = text.substring(
                                            start,
                                            text.offsetByCodePoints(
                                                    0, entity.get(2).asInt()))
                                    .strip();
                            start = text.indexOf(span, start);
                            return new Entity(
                                    entity.get(0).asText(),
                                    span,
                                    start,
                                    start + span.length(),
                                    entity.get(3).asDouble());
                        })
                        .filter(entity -> !entity.text().isEmpty())
                        .toList();
                assertThat(found.get(i))
                        .as("%s", way)
                        .usingRecursiveComparison()
                        .withEqualsForType((a, b) -> Math.abs(a - b) < 1e-5, Double.class)
                        .isEqualTo(expected);
            }
        }
    }

    /** Each letter is a token. The model has room for 38, so the windows start at 0, 29, 58 and 62. */
    @Test
    void aLongTextIsReadInWindows() throws IOException {
        TokenClassifier model = model("bert-tokens");
        List<String> letters =
                new Random(0).ints(100, 'a', 'i').mapToObj(Character::toString).toList();
        float[][] whole =
                model.probabilities(List.of(String.join(" ", letters))).getFirst();
        assertThat(whole).hasNumberOfRows(100);
        for (int[] window : new int[][] {{0, 0, 33}, {29, 33, 62}, {58, 62, 79}, {62, 79, 100}}) {
            float[][] alone = model.probabilities(List.of(String.join(" ", letters.subList(window[0], window[0] + 38))))
                    .getFirst();
            Fixtures.assertClose(
                    "window",
                    Fixtures.matrix(whole).slice(0, window[1], window[2]),
                    Fixtures.matrix(alone).slice(0, window[1] - window[0], window[2] - window[0]),
                    1e-6);
        }
        assertThat(model.entities(List.of("", " "))).containsExactly(List.of(), List.of());
    }

    @Test
    void aSavedModelFindsTheSameAndAnotherHeadIsRefused() throws IOException {
        TokenClassifier model = model("bert-tokens");
        model.save(folder.resolve("saved"));
        assertThat(TokenClassifier.load(folder.resolve("saved")).entities(Fixtures.TEXTS))
                .isEqualTo(model.entities(Fixtures.TEXTS));
        assertThatIOException()
                .isThrownBy(() -> TokenClassifier.load(Fixtures.folder("bert-classifier")))
                .withMessageContaining("bert-classifier: has no head that labels tokens");
    }
}
