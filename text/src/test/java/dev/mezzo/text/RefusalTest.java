package dev.mezzo.text;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

@Timeout(value = 30, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class RefusalTest {
    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
                    gpt2   | /model/type            | 'WordLevel'             | model: 'WordLevel' is not supported
                    gpt2   | /model                 | {'vocab': []}           | model.vocab: must be a list of 1 to
                    unigram | /model/unk_id         | 99999                   | model.unk_id: must be a whole number
                    unigram | /model/vocab/5        | ['a']                   | model.vocab[5]: must be a list of 2
                    unigram | /model/vocab/5/1      | 1e400                   | model.vocab[5][1]: must be a
                    unigram | /normalizer/precompiled_charsmap | '?'          | normalizer.precompiled_charsmap: is not a table
                    unigram | /normalizer/precompiled_charsmap | '////fwAA'   | normalizer.precompiled_charsmap: is not a table
                    unigram | /normalizer/precompiled_charsmap | 'BAAAAAkAAIA=' | normalizer.precompiled_charsmap: is not a table
                    gpt2   | /model                 | null                    | model: must be an object but is null
                    gpt2   | /model/dropout         | 0.1                     | model.dropout: is not supported
                    gpt2   | /model/vocab/a         | 2000000000              | model.vocab.a: must be a whole number
                    gpt2   | /model/vocab/a         | -1                      | model.vocab.a: must be a whole number
                    gpt2   | /model/merges/3        | ['a', 'nope']           | model.merges[3]: needs the token 'nope'
                    llama2 | /model/merges/3        | 'a b c'                 | model.merges[3]: must be two tokens
                    bert   | /model/unk_token       | '?!'                    | model.unk_token: needs the token '?!'
                    gpt2   | /version               | '2.0'                   | version: must be '1.0' but is '2.0'
                    gpt2   | /added_tokens/1/id     | 1e30                    | added_tokens[1].id: must be a whole
                    llama2 | /normalizer/normalizers/1 | {'type': 'Nmt'}      | normalizer.normalizers[1]: 'Nmt' is not
                    gpt2   | /pre_tokenizer/type    | 'UnicodeScripts'        | pre_tokenizer: 'UnicodeScripts' is not
                    gpt2   | /decoder/type          | 'CTC'                   | decoder: 'CTC' is not supported
                    llama2 | /decoder/decoders/3    | {'type': 'Metaspace'}   | decoder.decoders[3]: 'Metaspace' is not
                    clip   | /post_processor/cls/1  | 99999                   | post_processor.cls[1]: must be a whole
                    bert   | /post_processor/single/1/Sequence/id | 'B'       | post_processor.single: must have each
                    bert   | /padding               | {'pad_id': 99999}       | padding.pad_id: must be a whole number
                    """)
    void aRefusalNamesTheFileAndTheField(String name, String pointer, String value, String message) {
        assertThatIOException()
                .isThrownBy(() -> Samples.load(Samples.edited(name, pointer, value)))
                .withMessageContaining("tokenizer.json: " + message);
    }

    @ParameterizedTest
    @CsvSource(delimiterString = "=>", textBlock = """
                    (a+)+$          => repeats a group
                    (a|aa){40}b     => repeats a group
                    a*a*a*a*a*b     => backtracks too much
                    .*.*=           => backtracks too much
                    a{1000000}      => counts beyond
                    (a)\\1          => the escape \\1
                    (?x) a          => an option
                    (?i:ss)         => ligature
                    (?i:é)          => outside ASCII
                    \\p{Nonsense}   => Nonsense
                    [a              => ends too early
                    (a              => leaves a group open
                    a)              => not open
                    *a              => repeats something
                    """)
    void anExpressionThatIsSlowOrNotUnderstoodIsRefused(String regex, String reason) {
        assertThatIOException()
                .isThrownBy(() -> Samples.load(Samples.marking(regex)))
                .withMessageContainingAll("tokenizer.json: normalizer.pattern.Regex: ", reason);
    }

    @Test
    void anExpressionMayNotBranchOrNestWithoutBound() {
        assertThatIOException()
                .isThrownBy(() -> Samples.load(Samples.marking("(|)".repeat(60) + "(?!)")))
                .withMessageContaining("paths");
        assertThatIOException()
                .isThrownBy(() -> Samples.load(Samples.marking("([".repeat(2000))))
                .withMessageContaining("nests");
    }

    @Test
    void theLongestExpressionsFitTheStack() throws IOException {
        String ideographs = IntStream.range(0, 4090)
                .mapToObj(i -> Character.toString(0x4E00 + 2 * i))
                .collect(Collectors.joining());
        Tokenizer wide = Samples.load(Samples.marking("[" + ideographs + "]+"));
        assertThat(wide.decode(wide.encode("a一"))).isEqualTo("a§");
        Tokenizer deep = Samples.load(Samples.marking("xy" + ".".repeat(4000)));
        assertThat(deep.decode(deep.encode("xy" + "a".repeat(4000)))).isEqualTo("§");
    }

    @Test
    void backtrackingThatOnlyATextRevealsIsStopped() throws IOException {
        Tokenizer tokenizer = Samples.load(Samples.marking("xyz *\\s*\\s*\\s*!"));
        assertThatIllegalArgumentException()
                .isThrownBy(() -> tokenizer.encode("xyz" + " ".repeat(5000)))
                .withMessageContaining("normalizer.pattern.Regex backtracks too much");
    }

    @Test
    void stepsMayNotMultiplyTheTextWithoutBound() {
        String doubling = "{'type': 'Replace', 'pattern': {'String': 'a'}, 'content': 'aa'}";
        String steps = Collections.nCopies(40, doubling).toString();
        assertThatIOException()
                .isThrownBy(() -> Samples.load(Samples.edited("llama2", "/normalizer/normalizers", steps)))
                .withMessageContaining("1024 times as long");
    }

    @Test
    void whatIsNotAJsonObjectIsRefused() {
        for (String content : List.of("", "[]", "{\"model\": ", "{} {}", "[".repeat(100_000), "\u00ff")) {
            assertThatIOException()
                    .isThrownBy(() -> Samples.load(content.getBytes(ISO_8859_1)))
                    .withMessageContaining("tokenizer.json: ");
        }
    }

    @Test
    void aHugeFileIsRefusedUnread(@TempDir Path folder) throws IOException {
        try (var file = new RandomAccessFile(folder.resolve("tokenizer.json").toFile(), "rw")) {
            file.setLength(129L << 20);
        }
        assertThatIOException().isThrownBy(() -> Tokenizer.from(folder)).withMessageContaining("the limit is 128 MiB");
    }

    @Test
    void aFileOfTooManyValuesIsRefused() {
        assertThatIOException()
                .isThrownBy(() -> Samples.load(("[" + "0,".repeat(8_000_000) + "0]").getBytes(ISO_8859_1)))
                .withMessageContaining("more than 8000000 values");
    }

    @Test
    void aFolderWithoutATokenizerSaysHowToMakeOne(@TempDir Path folder) {
        assertThatIOException()
                .isThrownBy(() -> Tokenizer.from(folder))
                .withMessageContainingAll(folder.toString(), "save_pretrained");
        assertThatIOException()
                .isThrownBy(() -> Tokenizer.from(folder.resolve("absent")))
                .withMessageContaining("no such file or folder");
    }
}
