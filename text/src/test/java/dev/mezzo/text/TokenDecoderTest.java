package dev.mezzo.text;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;

class TokenDecoderTest {
    @Property(seed = "1", tries = 500)
    void thePiecesAreWholeCharactersAndJoinToTheText(@ForAll Random random) throws IOException {
        Tokenizer tokenizer = Samples.tokenizer(Samples.NAMES.get(random.nextInt(Samples.NAMES.size())));
        long[] ids = random.longs(random.nextInt(40), -2, tokenizer.vocabularySize() + 2L)
                .toArray();
        List<String> pieces = pieces(tokenizer, ids);
        assertThat(pieces).allMatch(UTF_8.newEncoder()::canEncode);
        assertThat(String.join("", pieces)).isEqualTo(tokenizer.decode(ids));
    }

    @Test
    void aCharacterComesOutWithItsLastByte() throws IOException {
        Tokenizer tokenizer = Samples.tokenizer("gpt2");
        assertThat(pieces(tokenizer, tokenizer.encode("a😀b"))).containsExactly("a", "", "", "", "😀", "b", "");
    }

    @Test
    void fallbackBytesComeOutWhenTheirRunEnds() throws IOException {
        Tokenizer tokenizer = Samples.tokenizer("llama2");
        assertThat(pieces(tokenizer, ids(tokenizer, "<s>", "▁", "a", "<0xC3>", "<0xA9>", "b", "<0xC3>")))
                .containsExactly("", "", "a", "", "", "éb", "", "\uFFFD");
    }

    @Test
    void eachByteOfASurrogateIsReplaced() throws IOException {
        Tokenizer tokenizer = Samples.tokenizer("gpt2");
        assertThat(tokenizer.decode(ids(tokenizer, "í", "ł", "Ģ"))).isEqualTo("\uFFFD".repeat(3));
    }

    @Test
    void whatMayBeStrippedFromTheEndIsHeldBack() throws IOException {
        Tokenizer tokenizer = Samples.load(Samples.edited("llama2", "/decoder/decoders/3/stop", "1"));
        assertThat(pieces(tokenizer, ids(tokenizer, "a", "▁", "b", "▁", "▁")))
                .containsExactly("a", "", " b", "", " ", "");
    }

    @Test
    void idsOutsideTheVocabularyDecodeToNothing() throws IOException {
        Tokenizer tokenizer = Samples.tokenizer("gpt2");
        long a = tokenizer.id("a").orElseThrow();
        assertThat(tokenizer.decode(-1, a, tokenizer.vocabularySize(), (1L << 32) + a))
                .isEqualTo("a");
    }

    @Test
    void aFinishedDecoderTakesNoMoreIds() throws IOException {
        TokenDecoder decoder = Samples.tokenizer("gpt2").decoder();
        assertThat(decoder.finish()).isEmpty();
        assertThatIllegalStateException().isThrownBy(() -> decoder.add(5)).withMessageContaining("Tokenizer.decoder()");
    }

    private static long[] ids(Tokenizer tokenizer, String... tokens) {
        return Stream.of(tokens)
                .mapToLong(token -> tokenizer.id(token).orElseThrow())
                .toArray();
    }

    private static List<String> pieces(Tokenizer tokenizer, long[] ids) {
        TokenDecoder decoder = tokenizer.decoder();
        List<String> pieces = new ArrayList<>();
        for (long id : ids) {
            pieces.add(decoder.add(id));
        }
        pieces.add(decoder.finish());
        return pieces;
    }
}
