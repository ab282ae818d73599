package dev.mezzo.text;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;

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

    @Property(seed = "1", tries = 500)
    void aFieldIsReplaced(@ForAll Random random) {
        String name = pick(Samples.NAMES, random);
        String pointer = randomPointer(Samples.description(name), random);
        worksOrIsRefused(() -> Samples.load(Samples.edited(name, pointer, pick(VALUES, random))));
    }

    @Property(seed = "2", tries = 100)
    void aByteIsChanged(@ForAll Random random) {
        byte[] bytes =
                Samples.description(pick(Samples.NAMES, random)).toString().getBytes(UTF_8);
        bytes[random.nextInt(bytes.length)] = (byte) random.nextInt();
        worksOrIsRefused(() -> Samples.load(bytes));
    }

    @Property(seed = "3", tries = 200)
    void anExpressionIsGarbled(@ForAll Random random) {
        List<String> syntax =
                List.of("( ) (?i (?<= (?<! (?: [ ] [^ && - \\ \\p{ \\x{ L a 9 { , } * + ? | ^ $ : . 😀".split(" ", -1));
        String regex = Stream.generate(() -> pick(syntax, random))
                .limit(random.nextInt(1, 8))
                .collect(Collectors.joining());
        worksOrIsRefused(() -> Samples.load(Samples.marking(regex)));
    }

    private interface Loader {
        Tokenizer load() throws IOException;
    }

    private static void worksOrIsRefused(Loader loader) {
        try {
            Tokenizer tokenizer = loader.load();
            long[] ids = tokenizer
                    .encodePairs(Samples.TEXTS, Samples.TEXTS.reversed(), 40)
                    .ids();
            assertThat(Arrays.stream(ids).allMatch(id -> id >= 0 && id < tokenizer.vocabularySize()))
                    .isTrue();
            assertThat(tokenizer.decodeWithSpecialTokens(ids)).hasSizeLessThan(10_000_000);
        } catch (IOException refusal) {
            assertThat(refusal.getMessage())
                    .contains("tokenizer.json: ")
                    .doesNotContainPattern("\\p{Cc}")
                    .hasSizeLessThan(600);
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
