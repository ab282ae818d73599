package dev.mezzo.models;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.mezzo.core.DType;
import dev.mezzo.nn.KvCache;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Sliding windows and the other ways to tell positions, against what scripts/fixtures/more_families.py recorded. */
class LongTextsTest {
    @ParameterizedTest
    @ValueSource(strings = {"mpnet", "modernbert", "mistral", "gemma3", "gemma3-bidirectional"})
    void longPaddedRowsAndTheirGradientsMatch(String name) throws IOException {
        Map<String, Tensor> expected = Fixtures.expected(name);
        Pretrained model = Fixtures.load(name, Fixtures.folder(name), LoadOptions.DEFAULT.withDType(DType.F32));
        Tensor mask = expected.get("long_mask");
        Tensor output = model.forward(expected.get("long_ids").to(DType.I64), mask)
                .select(2, 0)
                .mul(mask);
        Fixtures.assertClose("output", output, expected.get("long_output"), 1e-5);
        output.mul(output).mean().backward();
        Fixtures.assertClose(
                "gradient", model.body.embeddings().tokens().weight().grad(), expected.get("long_gradient"), 1e-5);
    }

    @ParameterizedTest
    @ValueSource(strings = {"mistral", "gemma3"})
    void aWindowSlidesOverTheCache(String name) throws IOException {
        Map<String, Tensor> expected = Fixtures.expected(name);
        Decoder model = Decoder.load(Fixtures.folder(name));
        Tensor ids = expected.get("long_ids").slice(0, 0, 1).to(DType.I64);
        List<KvCache> caches = model.newCaches();
        List<Tensor> parts = new ArrayList<>();
        try (var _ = Autograd.off()) {
            for (Tensor part : ids.split(new long[] {2, 1, 1, 1, 2, 200, 1, 62}, 1)) {
                parts.add(model.forward(part, caches).select(2, 0));
            }
        }
        caches.forEach(KvCache::close);
        Fixtures.assertClose(
                name, Tensor.cat(parts, 1), expected.get("long_output").slice(0, 0, 1), 1e-5);
    }

    @ParameterizedTest
    @ValueSource(strings = {"mistral", "gemma3", "qwen3-sliding"})
    void generationGoesPastTheWindow(String name) throws IOException {
        long[] ids = Fixtures.expected(name).get("greedy").toLongArray();
        assertThat(Decoder.load(Fixtures.folder(name))
                        .generate(Arrays.copyOf(ids, 6), 24, Sampling.GREEDY.withStopTokens(), _ -> {}))
                .containsExactly(Arrays.copyOfRange(ids, 6, ids.length));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            gemma3 | {'rope_theta': null, 'rope_local_base_freq': null, 'rope_scaling': null, 'rope_parameters': {'full_attention': {'rope_type': 'linear', 'factor': 2.0, 'rope_theta': 90.0}, 'sliding_attention': {'rope_type': 'default', 'rope_theta': 20.0}}}
            gemma3 | {'layer_types': null, 'sliding_window_pattern': 2}
            modernbert | {'global_rope_theta': null, 'local_rope_theta': null, 'global_attn_every_n_layers': null, 'layer_types': ['full_attention', 'sliding_attention', 'full_attention'], 'rope_parameters': {'full_attention': {'rope_type': 'default', 'rope_theta': 90.0}, 'sliding_attention': {'rope_type': 'default', 'rope_theta': 20.0}}}
            qwen3-sliding | {'layer_types': null}
            """)
    void theConfigsOfOtherVersionsMeanTheSame(String name, String fields, @TempDir Path folder) throws IOException {
        Fixtures.edit(Fixtures.copy(name, folder).resolve("config.json"), fields);
        Map<String, Tensor> expected = Fixtures.expected(name);
        Tensor output = Fixtures.load(name, folder).forward(expected.get("ids").slice(0, 0, 1));
        Fixtures.assertClose(name, output, expected.get("output").slice(0, 0, 1), 1e-5);
    }

    @Test
    void robertaHasNoUseForThePositionsUpToItsPadding() throws IOException {
        Embedder model = Embedder.load(Fixtures.folder("roberta"));
        assertThat(model.positions()).isEqualTo(38);
        assertThat(model.embed(Fixtures.STORY)).hasSize(12);
        assertThat(model.truncated()).isEqualTo(1);
        assertThatIllegalArgumentException()
                .isThrownBy(() -> model.forward(Tensor.zeros(DType.I64, 1, 39)))
                .withMessageContaining("38 positions");
    }
}
