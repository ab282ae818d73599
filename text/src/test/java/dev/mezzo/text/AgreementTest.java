package dev.mezzo.text;

import static dev.mezzo.text.Samples.longs;
import static dev.mezzo.text.Samples.strings;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.zip.CRC32;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.FieldSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Compares with what the {@code tokenizers} package returned. */
class AgreementTest {
    @ParameterizedTest
    @FieldSource("dev.mezzo.text.Samples#NAMES")
    void hardTextsGetTheSameIdsAndDecodeAlike(String name) throws IOException {
        Tokenizer tokenizer = Samples.tokenizer(name);
        JsonNode expected = Samples.results(name);
        for (int i = 0; i < Samples.TEXTS.size(); i++) {
            String text = Samples.TEXTS.get(i);
            long[] ids = longs(expected.get("ids").get(i));
            assertThat(tokenizer.encode(text)).as(text).isEqualTo(ids);
            assertThat(tokenizer.decode(ids))
                    .isEqualTo(mended(expected.get("decoded").get(i)));
        }
        assertThat(tokenizer.encodeWithoutSpecialTokens(Samples.TEXTS.get(2))).isEqualTo(longs(expected.get("bare")));
        assertThat(tokenizer.vocabularySize())
                .isEqualTo(expected.get("vocabularySize").asInt());
    }

    @ParameterizedTest
    @FieldSource("dev.mezzo.text.Samples#NAMES")
    void hardTextsGetTheSameOffsets(String name) throws IOException {
        for (int i = 0; i < Samples.TEXTS.size(); i++) {
            String text = Samples.TEXTS.get(i);
            TokenBatch row = Samples.tokenizer(name).encodeBatch(List.of(text), Integer.MAX_VALUE);
            long[] offsets = Samples.offsets(row);
            assertThat(checksum(offsets))
                    .as("%s has the offsets %s", text, Arrays.toString(offsets))
                    .isEqualTo(Samples.results(name).get("offsets").get(i).asLong());
        }
    }

    @ParameterizedTest
    @FieldSource("dev.mezzo.text.Samples#NAMES")
    void specialTokensInATextCanBeText(String name) throws IOException {
        Tokenizer plain = Samples.tokenizer(name).withSpecialTokensAsText();
        long[] ids = plain.encodeWithoutSpecialTokens(Samples.TEXTS.get(13));
        assertThat(ids)
                .doesNotContain(plain.id("<s>").orElseThrow(), plain.id("</s>").orElseThrow());
        // Where the package's model makes a special token of the text after all, there is no result to match.
        JsonNode expected = Samples.results(name).get("plain");
        if (!expected.isNull()) {
            assertThat(ids).isEqualTo(longs(expected));
        }
    }

    @ParameterizedTest
    @FieldSource("dev.mezzo.text.Samples#NAMES")
    void randomIdsDecodeAlike(String name) throws IOException {
        JsonNode expected = Samples.results(name);
        assertThat(Samples.tokenizer(name).decodeWithSpecialTokens(longs(expected.get("noise"))))
                .isEqualTo(mended(expected.get("decodedNoise")));
    }

    /** The package takes the é of the added token "Café" for a byte. */
    private static String mended(JsonNode decoded) {
        return decoded.asText().replace("Caf\uFFFD", "Café");
    }

    @ParameterizedTest
    @MethodSource
    void batchesAreCutAndPaddedAlike(String name, JsonNode expected) throws IOException {
        Tokenizer tokenizer = Samples.tokenizer(name);
        List<String> firsts = strings(expected.get("firsts"));
        List<String> seconds = strings(expected.get("seconds"));
        int maxLength = expected.get("maxLength").asInt();
        TokenBatch batch = seconds.isEmpty()
                ? tokenizer.encodeBatch(firsts, maxLength)
                : tokenizer.encodePairs(firsts, seconds, maxLength);

        assertThat(batch.ids()).isEqualTo(longs(expected.get("ids"))).hasSize(batch.size() * batch.length());
        assertThat(batch.typeIds()).isEqualTo(longs(expected.get("typeIds")));
        assertThat(Samples.offsets(batch)).isEqualTo(longs(expected.get("offsets")));
        assertThat(IntStream.of(batch.sequenceIds()).asLongStream().toArray())
                .isEqualTo(longs(expected.get("sequenceIds")));
        boolean[] mask = batch.mask();
        assertThat(IntStream.range(0, mask.length)
                        .mapToLong(i -> mask[i] ? 1 : 0)
                        .toArray())
                .isEqualTo(longs(expected.get("mask")));
        assertThat(batch.truncated()).isEqualTo(expected.get("truncated").asInt());
    }

    static List<Arguments> batchesAreCutAndPaddedAlike() {
        List<Arguments> cases = new ArrayList<>();
        for (String name : Samples.NAMES) {
            Samples.results(name).get("batches").forEach(batch -> cases.add(Arguments.of(name, batch)));
        }
        return cases;
    }

    /** This fails on a JDK whose Unicode has letters or digits that the package's lacks. */
    @Tag("heavy")
    @ParameterizedTest
    @ValueSource(strings = {"bert", "qwen", "smollm", "stripped"})
    void everyCharacterGetsTheSameIds(String name) throws IOException {
        Tokenizer tokenizer = Samples.tokenizer(name);
        assertThat(Samples.results(name).get("sweep").properties()).isNotEmpty().allSatisfy(block -> {
            int start = Integer.parseInt(block.getKey());
            String text = IntStream.range(start, start + 0x1000)
                    .filter(c -> Character.getType(c) != Character.SURROGATE)
                    .mapToObj(c -> "a" + Character.toString(c) + "\u0334 ")
                    .collect(Collectors.joining());
            assertThat(checksum(tokenizer.encode(text)))
                    .as("from U+%04X", start)
                    .isEqualTo(block.getValue().asLong());
        });
    }

    private static long checksum(long[] ids) {
        CRC32 crc = new CRC32();
        crc.update(Arrays.stream(ids)
                .mapToObj(Long::toString)
                .collect(Collectors.joining(" "))
                .getBytes(UTF_8));
        return crc.getValue();
    }

    @Test
    void expressionsMatchAsInOniguruma() {
        String text = String.join("\n", Samples.TEXTS.subList(3, Samples.TEXTS.size() - 1)) + "\n";
        assertThat(Samples.resource("expressions")).isNotEmpty().allSatisfy(expected -> {
            Tokenizer marking =
                    Samples.load(Samples.marking(expected.get("regex").asText()));
            assertThat(marking.decodeWithSpecialTokens(marking.encode(text)))
                    .isEqualTo(expected.get("marked").asText());
        });
    }
}
