package dev.mezzo.text;

import static dev.mezzo.text.Samples.longs;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Compares with what {@code scripts/fixtures/tokenizer_folders.py} recorded of transformers' AutoTokenizer. */
class FolderTest {
    static final List<JsonNode> CASES = StreamSupport.stream(
                    Samples.resource("folders").spliterator(), false)
            .toList();

    private static final JsonNode INPUTS = Samples.resource("folder-inputs");
    private static final List<String> TEXTS = Samples.strings(INPUTS.get("texts"));

    @TempDir
    Path folder;

    /** Writes files into a folder. The fields of {@code tokenizer.json} are laid over those of a base. */
    static Path write(String base, JsonNode files, Path folder) throws IOException {
        for (Map.Entry<String, JsonNode> file : files.properties()) {
            Files.write(
                    folder.resolve(file.getKey()), file.getValue().toString().getBytes(UTF_8));
        }
        ObjectNode tokenizer = INPUTS.get("bases").get(base).deepCopy();
        for (Map.Entry<String, JsonNode> part : files.path("tokenizer.json").properties()) {
            if (part.getKey().equals("model") && part.getValue() instanceof ObjectNode settings) {
                tokenizer.withObject("/model").setAll(settings);
            } else {
                tokenizer.set(part.getKey(), part.getValue());
            }
        }
        Files.write(folder.resolve("tokenizer.json"), tokenizer.toString().getBytes(UTF_8));
        return folder;
    }

    static Stream<Named<JsonNode>> cases() {
        return CASES.stream().map(row -> Named.of(row.get("field").asText() + " in " + row.get("folder"), row));
    }

    @ParameterizedTest
    @MethodSource("cases")
    void aFolderGivesWhatItGivesInTransformersOrIsRefusedByName(JsonNode expected) throws IOException {
        write(expected.get("base").asText(), expected.get("folder"), folder);
        if (expected.get("verdict").asText().equals("older")) {
            replaceByOlderFiles("", "\n");
        }
        if (expected.get("verdict").asText().equals("refused")) {
            assertThatIOException()
                    .isThrownBy(() -> Tokenizer.from(folder))
                    .withMessageContaining(expected.get("file").asText() + ": "
                            + expected.get("field").asText());
            return;
        }
        Tokenizer tokenizer = Tokenizer.from(folder);
        JsonNode ids = expected.get("ids");
        for (int i = 0; i < TEXTS.size(); i++) {
            assertThat(tokenizer.encode(TEXTS.get(i))).isEqualTo(longs(ids.get(i)));
        }
        assertThat(Samples.offsets(tokenizer.encodeBatch(TEXTS.subList(0, 1), 1000)))
                .isEqualTo(longs(expected.get("offsets")));
        if (expected.has("prompt")) {
            assertThat(tokenizer.chatTemplate().render(List.of(Message.user("a")), false))
                    .isEqualTo(expected.get("prompt").asText());
        }
        long[] both = LongStream.concat(LongStream.of(longs(ids.get(0))), LongStream.of(longs(ids.get(1))))
                .toArray();
        assertThat(tokenizer.decode(both)).isEqualTo(expected.get("decoded").asText());
        assertThat(tokenizer.decodeWithSpecialTokens(longs(ids.get(1))))
                .isEqualTo(expected.get("spelled").asText());
        assertThat(tokenizer.vocabularySize()).isEqualTo(expected.get("size").asInt());
        assertThat(tokenizer.maxLength().orElse(-1))
                .isEqualTo(expected.get("maxLength").asInt());
        if (expected.has("pairs")) {
            TokenBatch batch = tokenizer.encodePairs(List.of(TEXTS.get(0), TEXTS.get(2)), List.of("b c", "d"), 12);
            boolean[] mask = batch.mask();
            assertThat(batch.ids()).isEqualTo(longs(expected.get("pairs")));
            assertThat(batch.typeIds()).isEqualTo(longs(expected.get("typeIds")));
            assertThat(IntStream.range(0, mask.length)
                            .mapToLong(i -> mask[i] ? 1 : 0)
                            .toArray())
                    .isEqualTo(longs(expected.get("mask")));
        }
    }

    private void replaceByOlderFiles(String byteOrderMark, String lineEnd) throws IOException {
        JsonNode model =
                Samples.json(Files.readString(folder.resolve("tokenizer.json"))).get("model");
        Files.delete(folder.resolve("tokenizer.json"));
        StringBuilder lines = new StringBuilder(byteOrderMark);
        if (model.has("merges")) {
            Files.writeString(folder.resolve("vocab.json"), byteOrderMark + model.get("vocab"));
            lines.append("#version: 0.2").append(lineEnd);
            model.get("merges")
                    .forEach(pair -> lines.append(String.join(" ", Samples.strings(pair)))
                            .append(lineEnd));
        } else {
            model.get("vocab")
                    .fieldNames()
                    .forEachRemaining(token -> lines.append(token).append(lineEnd));
        }
        Files.writeString(folder.resolve(model.has("merges") ? "merges.txt" : "vocab.txt"), lines);
    }

    @ParameterizedTest
    @ValueSource(strings = {"bert", "gpt2"})
    void olderFilesNeedNoConfigAndMayComeFromWindows(String base) throws IOException {
        long[] expected =
                Tokenizer.from(write(base, Samples.json("{}"), folder)).encode(TEXTS.getFirst());
        replaceByOlderFiles("\uFEFF", "\r\n");
        assertThat(Tokenizer.from(folder).encode(TEXTS.getFirst())).isEqualTo(expected);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            bert | vocab.txt  | ''         | 1       | is empty
            bert | vocab.txt  | <html>     | 1       | does not suit
            bert | vocab.txt  | \u00ff     | 1       | is not text in UTF-8
            bert | vocab.txt  | a;         | 2000000 | has more than 1048576 lines
            gpt2 | vocab.json | {"a": -1}  | 1       | a: must be a whole number
            gpt2 | vocab.json | {"a":      | 1       | cannot be read as JSON
            gpt2 | merges.txt | a nope     | 1       | model.merges[0]: needs the token
            gpt2 | merges.txt | a          | 0       | is missing
            """)
    void aDamagedOlderFileIsNamed(String base, String name, String unit, int count, String reason) throws IOException {
        write(base, Samples.json("{}"), folder);
        replaceByOlderFiles("", "\n");
        Files.delete(folder.resolve(name));
        if (count > 0) {
            Files.writeString(folder.resolve(name), unit.replace(';', '\n').repeat(count), ISO_8859_1);
        }
        assertThatIOException().isThrownBy(() -> Tokenizer.from(folder)).withMessageContaining(name + ": " + reason);
    }

    @Test
    void theManualsTableListsExactlyTheFieldsThatAreTested() throws IOException {
        Pattern code = Pattern.compile("`([^`]+)`");
        List<String> listed = Pattern.compile("(?m)^\\| `(\\S+)` \\|(.*)\\| (applied|harmless|refused) \\|")
                .matcher(Files.readString(Path.of("../docs/tokenizers.md")))
                .results()
                .flatMap(row -> code.matcher(row.group(2))
                        .results()
                        .map(field -> String.join(" ", row.group(3), row.group(1), field.group(1))))
                .toList();
        List<String> tested = CASES.stream()
                .map(row -> String.join(
                        " ",
                        row.get("verdict").asText(),
                        row.get("file").asText(),
                        row.get("field").asText()))
                .filter(row -> row.matches("(applied|harmless|refused) .*"))
                .distinct()
                .toList();
        assertThat(listed).isNotEmpty().containsExactlyInAnyOrderElementsOf(tested);
    }

    @Test
    void theFileStandsForItsFolderUnlessItHasAnotherName() throws IOException {
        Path file = write("bert", Samples.json("{'tokenizer_config.json': {'bos_token': '<new>'}}"), folder)
                .resolve("tokenizer.json");
        assertThat(Tokenizer.from(file).id("<new>")).isPresent();
        assertThat(Tokenizer.from(Files.copy(file, folder.resolve("other.json")))
                        .id("<new>"))
                .isEmpty();
    }

    @Test
    void aConfigThatIsABrokenLinkIsRefused() throws IOException {
        write("bert", Samples.json("{}"), folder);
        Files.createSymbolicLink(folder.resolve("tokenizer_config.json"), folder.resolve("absent"));
        assertThatIOException().isThrownBy(() -> Tokenizer.from(folder)).withMessageContaining("tokenizer_config.json");
    }

    @Test
    void bertsClassLeavesAVocabularyWithOtherSpecialTokensAlone() throws IOException {
        Files.writeString(
                folder.resolve("tokenizer.json"), Samples.description("bert").toString());
        Files.writeString(folder.resolve("config.json"), "{\"model_type\": \"bert\"}");
        assertThat(Tokenizer.from(folder).encode(Samples.TEXTS.get(2)))
                .isEqualTo(longs(Samples.results("bert").get("ids").get(2)));
    }
}
