package dev.mezzo.text;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.text.Normalizer;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Quadratic time would take hours here, and recursion would overflow the stack. */
@Tag("heavy")
@Timeout(value = 60, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class LongTextTest {
    private static final int LENGTH = 1_000_000;

    @ParameterizedTest
    @CsvSource({
        "gpt2, the",
        "llama2, 'the '",
        "qwen, ' '",
        "deepseek1, ' '",
        "phi4, A𐐀",
        "neox, ' '",
        "unigram-bytes, the"
    })
    void aLongRunDecodesToItself(String name, String unit) throws IOException {
        Tokenizer tokenizer = Samples.tokenizer(name);
        String text = unit.repeat(LENGTH / unit.length()) + "!";
        TokenDecoder decoder = tokenizer.decoder();
        StringBuilder decoded = new StringBuilder();
        for (long id : tokenizer.encode(text)) {
            decoded.append(decoder.add(id));
        }
        assertThat(text.contentEquals(decoded.append(decoder.finish()))).isTrue();
    }

    @Test
    void wordPieceSplitsALongWordIfItsLimitAllows() throws IOException {
        String word = "z".repeat(LENGTH / 5);
        assertThat(Samples.tokenizer("bert").encode(word)).containsExactly(1, 0, 2);
        Tokenizer unlimited = Samples.load(Samples.edited("bert", "/model/max_input_chars_per_word", "2000000000"));
        assertThat(word.equals(unlimited.decode(unlimited.encode(word)))).isTrue();
    }

    @Test
    void tokensThatTakeWhitespaceScanItOnce() throws IOException {
        assertThat(Samples.tokenizer("added").encode("\t".repeat(LENGTH))).hasSize(LENGTH);
    }

    @Test
    void aLongRunOfMarksIsOrdered() throws IOException {
        Tokenizer tokenizer = Samples.tokenizer("qwen");
        String marks = "\u0301\u0323\u0300\u0334";
        String shorter = "a" + marks.repeat(200) + " o\u0344";
        assertThat(tokenizer.decode(tokenizer.encode(shorter)))
                .isEqualTo(Normalizer.normalize(shorter, Normalizer.Form.NFC));

        int count = LENGTH / 8;
        String ordered = "1" + "\u0334".repeat(count) + "\u0323".repeat(count) + "\u0301\u0300".repeat(count);
        assertThat(ordered.equals(tokenizer.decode(tokenizer.encode("1" + marks.repeat(count)))))
                .isTrue();
    }
}
