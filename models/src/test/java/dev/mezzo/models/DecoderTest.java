package dev.mezzo.models;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.mezzo.nn.KvCache;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Layers;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.function.Supplier;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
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
    @ValueSource(strings = {"model.layers.1", "lm_head", ""})
    void aCallThatFailsChangesNoCache(String failing) throws IOException {
        Decoder model = decoder("llama3");
        Tensor ids = Fixtures.expected("llama3").get("ids").slice(0, 0, 1);
        List<KvCache> caches = model.newCaches();
        model.forward(ids.slice(1, 0, 4), caches);
        try (var _ = Layers.hook(Layers.all(model).get(failing), (inputs, layer) -> {
            var _ = layer.apply(inputs);
            throw new OutOfMemoryError("late");
        })) {
            assertThatThrownBy(() -> model.forward(ids.slice(1, 4, 11), caches)).hasMessage("late");
        }
        Fixtures.assertClose(
                "logits",
                model.forward(ids.slice(1, 4, 11), caches),
                Fixtures.expected("llama3").get("output").slice(0, 0, 1).slice(1, 4, 11),
                1e-5);
        assertThatIllegalArgumentException()
                .isThrownBy(() -> model.forward(ids, Collections.nCopies(2, new KvCache())))
                .withMessageContaining("one twice");
    }

    @Test
    void anInterruptedThreadStopsAtTheNextTokenOrPass() throws IOException {
        Decoder model = decoder("llama3");
        Embedder embedder = Embedder.load(Fixtures.folder("bert"));
        try {
            Decoder.Completion completion = model.generate(
                    "a tensor", 24, Sampling.GREEDY, _ -> Thread.currentThread().interrupt());
            assertThat(completion.tokens()).isEqualTo(1);
            assertThat(completion.stopped()).isFalse();
            assertThatThrownBy(() -> model.loss(Fixtures.STORY, 16)).isInstanceOf(CancellationException.class);
            assertThatThrownBy(() -> embedder.embed(Fixtures.TEXTS)).isInstanceOf(CancellationException.class);
        } finally {
            assertThat(Thread.interrupted()).isTrue();
        }
    }

    /** The fixture's config has dropout. */
    @Test
    void aModelInTrainingReadsTextsWithoutDropoutAndStaysInTraining() throws IOException {
        Decoder decoder = Decoder.load(Fixtures.folder("gpt2"));
        Embedder embedder = Embedder.load(Fixtures.folder("gpt2"));
        Supplier<List<Object>> results = () -> List.of(
                decoder.loss("the loss falls as the model learns", 8),
                decoder.generate("the", 20, Sampling.GREEDY.withStopTokens()),
                Arrays.deepToString(embedder.embed(Fixtures.TEXTS)));
        List<Object> expected = results.get();
        decoder.train();
        embedder.train();
        Layer frozen = Layers.all(decoder).get("transformer.h.0");
        frozen.eval();

        assertThat(results.get()).isEqualTo(expected);
        assertThat(Layers.all(decoder))
                .allSatisfy(
                        (path, layer) -> assertThat(layer.isTraining()).isEqualTo(!path.startsWith("transformer.h.0")));
        assertThat(Fixtures.outputs(decoder).toFloatArray())
                .isNotEqualTo(Fixtures.outputs(decoder).toFloatArray());
    }

    @ParameterizedTest
    @ValueSource(strings = {"gpt2", "llama"})
    void theLastLogitsAloneMatchTransformers(String name) throws IOException {
        Decoder model = decoder(name);
        Tensor ids = Fixtures.expected(name).get("ids").slice(0, 0, 1);
        Tensor expected = Fixtures.expected(name).get("output").slice(0, 0, 1);
        List<KvCache> caches = model.newCaches();
        Fixtures.assertClose("first", model.forwardLast(ids.slice(1, 0, 4), caches), expected.select(1, 3), 1e-5);
        try (var _ = Layers.hook(Layers.all(model).get("lm_head"), (inputs, head) -> {
            assertThat(inputs.getFirst().numel()).isEqualTo(inputs.getFirst().size(-1));
            return head.apply(inputs);
        })) {
            Fixtures.assertClose("then", model.forwardLast(ids.slice(1, 4, 11), caches), expected.select(1, 10), 1e-5);
        }
        caches.forEach(KvCache::close);
    }

    @Test
    void aStopStringEndsTheNewTextAcrossTokens(@TempDir Path folder) throws IOException {
        Decoder model = decoder("llama");
        long[] prompt = model.tokenizer().encode("a tensor");
        long[] script = model.tokenizer().encodeWithoutSpecialTokens("the loss</s> is scaled in half");
        Sampling scripted = Sampling.GREEDY
                .withStopTokens()
                .withLogitsProcessor((tokens, logits) -> logits[(int) script[tokens.length - prompt.length]] = 1e9f);
        Sampling stopping = scripted.withStopStrings("tensor", "ss is sc");
        StringBuilder streamed = new StringBuilder();
        Decoder.Completion completion = model.generate("a tensor", script.length, stopping, streamed::append);
        assertThat(completion.text()).isEqualTo(" the lo").isEqualTo(streamed.toString());
        assertThat(completion.stopped()).isTrue();
        long[] tokens = model.generate(prompt, script.length, stopping, _ -> {});
        assertThat(tokens).hasSize(completion.tokens());
        assertThat(model.tokenizer().decode(tokens)).contains("ss is sc");
        assertThat(model.tokenizer().decode(Arrays.copyOf(tokens, tokens.length - 1)))
                .doesNotContain("ss is sc");
        assertThat(model.generate("a tensor", script.length, scripted.withStopStrings("half an"))
                        .text())
                .endsWith("in half");
        assertThat(model.generate("a tensor", script.length, scripted.withStopStrings("</s>"))
                        .text())
                .isEqualTo(" the loss");

        Fixtures.edit(Fixtures.copy("llama", folder).resolve("generation_config.json"), "{'stop_strings': 'ss is sc'}");
        assertThat(Decoder.load(folder).generate("a tensor", script.length, scripted))
                .isEqualTo(completion);
    }
}
