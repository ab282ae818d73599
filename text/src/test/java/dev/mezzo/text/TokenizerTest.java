package dev.mezzo.text;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.stream.Collectors;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class TokenizerTest {
    @Test
    void tokensAndIdsAreLookedUpBothWays() throws IOException {
        Tokenizer tokenizer = Samples.tokenizer("roberta");
        int last = tokenizer.vocabularySize() - 1;
        assertThat(tokenizer.id("<mask>")).hasValue(last);
        assertThat(tokenizer.token(last)).hasValue("<mask>");
        assertThat(tokenizer.token(tokenizer.id("Ġthe").orElseThrow())).hasValue("Ġthe");
        assertThat(tokenizer.id("absent")).isEmpty();
        assertThat(tokenizer.token(last + 1L)).isEmpty();
        assertThat(tokenizer.token(-1)).isEmpty();
    }

    @Test
    void aPairIsARowThatIsNotCut() throws IOException {
        Tokenizer tokenizer = Samples.tokenizer("bert");
        assertThat(tokenizer.encode("the tensor", "a kernel"))
                .isEqualTo(tokenizer
                        .encodePairs(List.of("the tensor"), List.of("a kernel"), 100)
                        .ids());
    }

    @Test
    void encodeIgnoresTheFilesPaddingAndTruncation() throws IOException {
        ObjectNode description =
                Samples.edited("bert", "/padding", "{'strategy': {'Fixed': 64}, 'pad_id': 7, 'pad_type_id': 1}");
        description.putObject("truncation").put("max_length", 3);
        Tokenizer tokenizer = Samples.load(description);
        assertThat(tokenizer.encode("a b c d")).hasSize(6);

        TokenBatch batch = tokenizer.encodeBatch(List.of("a", ""), 100);
        assertThat(batch.ids()).endsWith(1, 2, 7);
        assertThat(batch.typeIds()).containsOnly(0);
        assertThat(batch.length(1)).isEqualTo(2);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
                    {"pad_token": "</s>", "model_max_length": Infinity} | 2
                    {"pad_token": {"content": "<s>"}}                   | 1
                    {"pad_token": null}                                 | 3
                    """)
    void thePaddingComesFromTheConfigOrTheVocabulary(String config, long id, @TempDir Path folder) throws IOException {
        Files.writeString(
                folder.resolve("tokenizer.json"), Samples.description("gpt2").toString());
        Files.writeString(folder.resolve("tokenizer_config.json"), config);
        assertThat(Tokenizer.from(folder).encodeBatch(List.of("a", ""), 5).ids())
                .endsWith(id);
    }

    /** The tokenizers package reads the ü as a byte. The last token is the model's own, where it is one. */
    @ParameterizedTest
    @CsvSource({"Zürich, in Zürich.", "naïve, naïve naïve", "Ġx, aĠx", "£€, 5£€", "é, 需"})
    void anAddedTokenOfAByteLevelTokenizerDecodesToItself(String token, String text) throws IOException {
        Tokenizer tokenizer =
                Samples.load(Samples.edited("gpt2", "/added_tokens", "[{'id': 0, 'content': '%s'}]".formatted(token)));
        long[] ids = tokenizer.encode(text);
        assertThat(ids).contains(tokenizer.id(token).orElseThrow());
        assertThat(tokenizer.decode(ids)).isEqualTo(text);
    }

    @Test
    void anAddedTokenThatTakesLlamasSpaceGivesItBack() throws IOException {
        Tokenizer tokenizer = Samples.load(Samples.edited("llama2", "/added_tokens", "[{'id': 0, 'content': 'Oslo'}]"));
        long[] ids = tokenizer.encodeWithoutSpecialTokens("Oslo in Oslo");
        assertThat(ids).endsWith(tokenizer.id("Oslo").orElseThrow());
        assertThat(tokenizer.decode(ids)).isEqualTo("Oslo in Oslo");
    }

    @Test
    void aFileMayStartWithAByteOrderMark() throws IOException {
        assertThat(Samples.load(("\uFEFF" + Samples.description("bert")).getBytes(UTF_8))
                        .encode(Samples.TEXTS.get(2)))
                .isEqualTo(Samples.longs(Samples.results("bert").get("ids").get(2)));
    }

    @Test
    void thePaddingIsZeroIfNothingNamesIt() throws IOException {
        String renamed = Samples.description("gpt2").toString().replace("<pad>", "<other>");
        assertThat(Samples.load(renamed.getBytes(UTF_8))
                        .encodeBatch(List.of("a", ""), 5)
                        .ids())
                .endsWith(0);
    }

    @Test
    void aBatchMayBeEmptyButMustHaveRoom() throws IOException {
        Tokenizer tokenizer = Samples.tokenizer("bert");
        assertThat(tokenizer.encodeBatch(List.of(), 8).ids()).isEmpty();
        assertThat(tokenizer.encodeBatch(List.of("a"), 2).ids()).containsExactly(1, 2);
        assertThatIllegalArgumentException()
                .isThrownBy(() -> tokenizer.encodeBatch(List.of("a"), 1))
                .withMessageContaining("maxLength is 1, but each row has 2 special tokens");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> tokenizer.encodePairs(List.of("a"), List.of(), 8))
                .withMessageContaining("1 first texts but 0 second");
    }

    @ParameterizedTest
    @ValueSource(strings = {"bert", "gpt2"})
    void anEarlyFileNeedNotNameItsModel(String name) throws IOException {
        ObjectNode description = Samples.description(name);
        description.withObject("/model").remove("type");
        assertThat(Samples.load(description).encode(Samples.TEXTS.get(2)))
                .isEqualTo(Samples.longs(Samples.results(name).get("ids").get(2)));
    }

    @ParameterizedTest
    @ValueSource(strings = {"bert", "qwen", "llama2"})
    void halfOfASurrogatePairIsTheReplacementCharacter(String name) throws IOException {
        Tokenizer tokenizer = Samples.tokenizer(name);
        assertThat(tokenizer.encode("\uDE00a\uD83D😀\uD83D")).isEqualTo(tokenizer.encode("\uFFFDa\uFFFD😀\uFFFD"));
    }

    @Property(seed = "1", tries = 300)
    void bytesDecodeToTheirText(@ForAll String text) throws IOException {
        Tokenizer tokenizer = Samples.tokenizer("llama3");
        assertThat(tokenizer.decodeWithSpecialTokens(tokenizer.encodeWithoutSpecialTokens(text)))
                .isEqualTo(text);
    }

    @Test
    void manyThreadsGetTheIdsThatOneDoes() throws Exception {
        Tokenizer shared = Samples.load(Samples.description("gpt2"));
        // More words than the cache holds.
        String text = new Random(1)
                .ints(40_000, 0, 1 << 20)
                .mapToObj(n -> Integer.toString(n, 36))
                .collect(Collectors.joining(" "));
        long[] expected = Samples.tokenizer("gpt2").encode(text);
        try (var threads = Executors.newFixedThreadPool(4)) {
            for (var result : threads.invokeAll(Collections.<Callable<long[]>>nCopies(4, () -> shared.encode(text)))) {
                assertThat(result.get()).isEqualTo(expected);
            }
        }
    }
}
