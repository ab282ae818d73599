package dev.mezzo.text;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A damaged file is refused in one line, or gives a tokenizer that works. The module's tests run in a small heap. */
class MutationTest {
    private static final List<String> VALUES = List.of(
            "null",
            "true",
            "0",
            "-1",
            "0.5",
            "4194303",
            "2147483647",
            "1e400",
            "[]",
            "[[]]",
            "{}",
            "''",
            "' '",
            "'B'",
            "'\\u001b[2J'",
            "'\\ud800'",
            "'Sequence'",
            "'ByteLevel'",
            "'(.*)*x'",
            "'" + "a".repeat(5000) + "'");

    @Test
    void aFieldIsReplaced() {
        someWorkAndSomeAreRefused(300, random -> {
            String name = pick(Samples.NAMES, random);
            String pointer = randomPointer(Samples.description(name), random);
            return Samples.load(Samples.edited(name, pointer, pick(VALUES, random)));
        });
    }

    @Test
    void aFieldOfAConfigIsReplaced(@TempDir Path temporary) {
        someWorkAndSomeAreRefused(300, random -> {
            ObjectNode files = pick(FolderTest.CASES, random).get("folder").deepCopy();
            Samples.edit(files, randomPointer(files, random), pick(VALUES, random));
            return Tokenizer.from(FolderTest.write(
                    pick(List.of("bert", "gpt2", "llama2"), random), files, Files.createTempDirectory(temporary, "")));
        });
    }

    @Test
    void aByteIsChanged() {
        someWorkAndSomeAreRefused(200, random -> {
            byte[] bytes =
                    Samples.description(pick(Samples.NAMES, random)).toString().getBytes(UTF_8);
            bytes[random.nextInt(bytes.length)] = (byte) random.nextInt(0x90);
            return Samples.load(bytes);
        });
    }

    @Test
    void aByteOfAPrecompiledTableIsChanged() {
        someWorkAndSomeAreRefused(100, random -> {
            ObjectNode description = Samples.description("unigram");
            ObjectNode normalizer = description.withObject("/normalizer");
            byte[] table = normalizer.get("precompiled_charsmap").binaryValue();
            table[random.nextInt(table.length)] = (byte) random.nextInt();
            normalizer.put("precompiled_charsmap", table);
            return Samples.load(description);
        });
    }

    @Test
    void anExpressionIsGarbled() {
        List<String> syntax =
                List.of("( ) (?i (?<= (?<! (?: [ ] [^ && - \\ \\p{ \\x{ L a 9 { , } * + ? | ^ $ : . 😀".split(" ", -1));
        someWorkAndSomeAreRefused(
                200,
                random -> Samples.load(Samples.marking(Stream.generate(() -> pick(syntax, random))
                        .limit(random.nextInt(1, 8))
                        .collect(Collectors.joining()))));
    }

    private interface Loader {
        Tokenizer load(Random random) throws IOException;
    }

    /** A reader that refused every file, or none, would pass each single trial. */
    private static void someWorkAndSomeAreRefused(int trials, Loader loader) {
        Random random = new Random(1);
        long working =
                IntStream.range(0, trials).filter(_ -> works(loader, random)).count();
        assertThat(working).isBetween(trials / 20L, trials * 19L / 20);
    }

    private static boolean works(Loader loader, Random random) {
        try {
            Tokenizer tokenizer = loader.load(random);
            long[] ids = tokenizer
                    .encodePairs(Samples.TEXTS, Samples.TEXTS.reversed(), 40)
                    .ids();
            assertThat(Arrays.stream(ids).allMatch(id -> id >= 0 && id < tokenizer.vocabularySize()))
                    .isTrue();
            assertThat(tokenizer.decodeWithSpecialTokens(ids)).hasSizeLessThan(10_000_000);
            return true;
        } catch (IOException refusal) {
            assertThat(refusal.getMessage())
                    .contains(".json: ")
                    .doesNotContainPattern("\\p{Cc}")
                    .hasSizeLessThan(600);
            return false;
        }
    }

    /** Walks down from the root, so that a setting is as likely as the whole vocabulary. */
    private static String randomPointer(JsonNode node, Random random) {
        if (node.isArray()) {
            int index = random.nextInt(node.size());
            return "/" + index + deeper(node.get(index), random);
        }
        var field = pick(List.copyOf(node.properties()), random);
        return "/" + field.getKey().replace("~", "~0").replace("/", "~1") + deeper(field.getValue(), random);
    }

    private static String deeper(JsonNode node, Random random) {
        return node.isEmpty() || random.nextInt(6) == 0 ? "" : randomPointer(node, random);
    }

    private static <T> T pick(List<T> choices, Random random) {
        return choices.get(random.nextInt(choices.size()));
    }
}
