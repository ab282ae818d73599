package dev.mezzo.models;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.within;

import dev.mezzo.nn.KvCache;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class DecoderTest {
    private static Decoder decoder(String name) throws IOException {
        return Decoder.load(Fixtures.folder(name));
    }

    @ParameterizedTest
    @ValueSource(strings = {"gpt2", "llama", "llama3", "qwen2", "qwen3"})
    void greedyTextAndLossMatchTransformers(String name) throws IOException {
        Decoder model = decoder(name);
        long[] all = Fixtures.expected(name).get("greedy").toLongArray();
        long[] prompt = model.tokenizer().encode("a tensor");
        Sampling greedy = Sampling.GREEDY.withStopTokens();
        assertThat(model.generate(prompt, 24, greedy, _ -> {}))
                .containsExactly(Arrays.copyOfRange(all, prompt.length, all.length));

        StringBuilder streamed = new StringBuilder();
        Decoder.Completion completion = model.generate("a tensor", 24, greedy, streamed::append);
        assertThat("a tensor" + streamed).isEqualTo(model.tokenizer().decode(all));
        assertThat(completion).isEqualTo(new Decoder.Completion(streamed.toString(), 24, false));
        assertThat(model.loss(Fixtures.STORY, 16))
                .isCloseTo(Fixtures.expected(name).get("story_loss").item(), within(1e-5));
    }

    @ParameterizedTest
    @ValueSource(strings = {"gpt2", "llama3"})
    void cachesCanBeCutBackAndRefilled(String name) throws IOException {
        Decoder model = decoder(name);
        Tensor ids = Fixtures.expected(name).get("ids").slice(0, 0, 1);
        List<KvCache> caches = model.newCaches();
        model.forward(Tensor.cat(List.of(ids.slice(1, 0, 4), ids.slice(1, 0, 3)), 1), caches);
        caches.forEach(cache -> cache.truncate(4));
        Fixtures.assertClose(
                "logits",
                model.forward(ids.slice(1, 4, 11), caches),
                Fixtures.expected(name).get("output").slice(0, 0, 1).slice(1, 4, 11),
                1e-5);
        caches.getFirst().truncate(1);
        assertThatIllegalArgumentException()
                .isThrownBy(() -> model.forward(ids, caches))
                .withMessageContaining("unequal length");
    }

    @Test
    void aPromptThatIsReadInPartsGivesTheSameToken(@TempDir Path folder) throws IOException {
        Fixtures.edit(Fixtures.copy("qwen3", folder).resolve("config.json"), "{'max_position_embeddings': 2000}");
        Decoder model = Decoder.load(folder);
        Tensor prompt = Generator.seeded(0).randint(3, 96, 1, 530);
        try (var _ = Autograd.off()) {
            assertThat(model.generate(prompt.toLongArray(), 1, Sampling.GREEDY.withStopTokens(), _ -> {}))
                    .containsExactly(
                            model.forward(prompt).select(1, -1).argmax(1).toLongArray());
        }
    }

    @Test
    void itEndsAtTheFoldersEndTokensOrWhenThePositionsAreFull(@TempDir Path folder) throws IOException {
        long[] prompt = decoder("gpt2").tokenizer().encode("a tensor");
        long first = Fixtures.expected("gpt2").get("greedy").toLongArray()[prompt.length];
        Fixtures.edit(
                Fixtures.copy("gpt2", folder).resolve("generation_config.json"),
                "{'eos_token_id': [2, %d]}".formatted(first));
        Decoder model = Decoder.load(folder);
        assertThat(model.generate("a tensor", 9, Sampling.GREEDY)).isEqualTo(new Decoder.Completion("", 0, true));
        assertThat(model.generate(prompt, 1000, Sampling.GREEDY.withStopTokens(), _ -> {}))
                .hasSize(40 - prompt.length);
        assertThatIllegalArgumentException()
                .isThrownBy(() -> model.generate(Fixtures.STORY, 1, Sampling.GREEDY))
                .withMessageContaining("40 positions");
    }

    @ParameterizedTest
    @CsvSource({
        "1, 0, 1, 0.1 0.4 0.2 0.3",
        "0.5, 0, 1, 0.0333 0.5333 0.1333 0.3",
        "1, 2, 1, 0 0.5714 0 0.4286",
        "1, 0, 0.75, 0 0.4444 0.2222 0.3333",
        "1, 3, 0.75, 0 0.5714 0 0.4286",
        "1, 0, 0, 0 1 0 0",
        "1e-300, 0, 1, 0 1 0 0"
    })
    void tokensAreDrawnWithTheirProbabilities(double temperature, int topK, double topP, String expected) {
        Sampling sampling =
                Sampling.seeded(1).withTemperature(temperature).withTopK(topK).withTopP(topP);
        Tensor logits = Tensor.of(new float[] {0.1f, 0.4f, 0.2f, 0.3f}).log().add(50);
        Generator random = sampling.newGenerator();
        double[] shares = new double[4];
        for (int i = 0; i < 1500; i++) {
            try (var _ = MemoryScope.open()) {
                shares[(int) sampling.draw(logits, random)] += 1.0 / 1500;
            }
        }
        double[] wanted =
                Stream.of(expected.split(" ")).mapToDouble(Double::parseDouble).toArray();
        for (int token = 0; token < 4; token++) {
            assertThat(shares[token])
                    .isCloseTo(wanted[token], within(1e-9 + 4 * Math.sqrt(wanted[token] * (1 - wanted[token]) / 1500)));
        }
    }

    @Test
    void aLargeNucleusIsFoundWhole() {
        Sampling sampling = Sampling.seeded(0).withTopP(0.25);
        Generator random = sampling.newGenerator();
        Tensor logits = Tensor.zeros(1200);
        assertThat(LongStream.generate(() -> sampling.draw(logits, random))
                        .limit(100)
                        .max()
                        .orElseThrow())
                .isBetween(270L, 299L);
    }
}
