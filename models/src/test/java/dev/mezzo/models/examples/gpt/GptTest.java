package dev.mezzo.models.examples.gpt;

import static dev.mezzo.testing.TensorAssertions.assertClose;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.mezzo.core.DType;
import dev.mezzo.io.Safetensors;
import dev.mezzo.io.Weights;
import dev.mezzo.models.Sampling;
import dev.mezzo.nn.AdamW;
import dev.mezzo.nn.Embedding;
import dev.mezzo.nn.KvCache;
import dev.mezzo.nn.Linear;
import dev.mezzo.nn.Sequential;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.testing.Tolerance;
import java.io.IOException;
import java.net.URISyntaxException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * The fixture holds what PyTorch computes in f64 from f32 "weight.*": the "logits" and "gradient.*" of the first of 20
 * "batches", and the "losses" before each step of AdamW.
 */
class GptTest {
    private static final Tolerance TOLERANCE = Tolerance.of(0, 1e-5);

    private final Gpt model = new Gpt(new Gpt.Size(11, 7, 24, 3, 2), Generator.seeded(0));
    private Map<String, Tensor> pytorch;

    @BeforeEach
    void loadPyTorchsWeights() throws IOException, URISyntaxException {
        Path file = Path.of(getClass().getResource("gpt.safetensors").toURI());
        pytorch = Safetensors.load(file);
        Weights.Mismatch mismatch = Weights.from(file)
                .renamed(name -> name.replaceFirst("^weight\\.", ""))
                .loadMatchingInto(model);
        assertThat(mismatch.missing()).isEmpty();
        assertThat(mismatch.misshapen()).isEmpty();
    }

    private Tensor inputs(int batch) {
        return pytorch.get("batches").select(0, batch).slice(1, 0, 7);
    }

    private Tensor loss(int batch) {
        return model.forward(inputs(batch))
                .crossEntropy(pytorch.get("batches").select(0, batch).slice(1, 1, 8));
    }

    @Test
    void givesPyTorchsLogitsAndGradients() {
        assertClose(model.forward(inputs(0)), pytorch.get("logits").to(DType.F64), TOLERANCE, "logits");
        loss(0).backward();
        assertThat(model.namedParameters()).hasSize(30);
        model.namedParameters()
                .forEach((name, parameter) -> assertClose(
                        parameter.grad(), pytorch.get("gradient." + name).to(DType.F64), TOLERANCE, name));
    }

    @Test
    void followsPyTorchsLossCurve() {
        AdamW optimizer = new AdamW(model.parameters(), 3e-3);
        double[] losses = new double[20];
        for (int step = 0; step < losses.length; step++) {
            Tensor loss = loss(step);
            loss.backward();
            optimizer.step();
            optimizer.zeroGrad();
            losses[step] = loss.item();
        }
        assertThat(losses).containsExactly(pytorch.get("losses").toDoubleArray(), within(1e-4));
    }

    @Test
    void cachedLogitsEqualUncachedOnes() {
        Tensor ids = inputs(0).slice(0, 0, 1);
        try (var _ = Autograd.off()) {
            for (long[] chunks : new long[][] {{7}, {1, 1, 1, 1, 1, 1, 1}, {3, 1, 2, 1}}) {
                List<KvCache> caches = model.newCaches();
                Tensor logits = Tensor.cat(
                        ids.split(chunks, 1).stream()
                                .map(chunk -> model.forward(chunk, caches))
                                .toList(),
                        1);
                caches.forEach(KvCache::close);
                assertClose(logits, model.forward(ids).to(DType.F64), TOLERANCE, "uncached");
                assertClose(logits, pytorch.get("logits").slice(0, 0, 1).to(DType.F64), TOLERANCE, "PyTorch");
            }
        }
    }

    @Test
    void greedyTextPastTheContextIsThatOfTheUncachedModel() {
        for (int length : new int[] {1, 7, 9}) {
            Tensor prompt = pytorch.get("batches").flatten().slice(0, 0, length);
            List<Long> expected = new ArrayList<>();
            for (long token : prompt.toLongArray()) {
                expected.add(token);
            }
            int start = Math.max(length - 7, 0);
            while (expected.size() < length + 15) {
                start = expected.size() - start > 7 ? expected.size() - 4 : start;
                long[] window =
                        expected.stream().skip(start).mapToLong(Long::longValue).toArray();
                expected.add((long) model.forward(Tensor.of(window).unsqueeze(0))
                        .select(1, -1)
                        .argmax()
                        .item());
            }
            assertThat(model.generate(prompt, 15, Sampling.GREEDY).toLongArray())
                    .containsExactly(expected.toArray(Long[]::new));
        }
    }

    @Test
    void tiedWeightsLoadFromEitherNameAlone(@TempDir Path folder) throws IOException {
        for (String name : List.of("0.weight", "1.weight")) {
            Embedding table = new Embedding(Tensor.zeros(1, 2));
            Path file = folder.resolve("tied.safetensors");
            Safetensors.save(file, Map.of(name, Tensor.of(new float[] {1, 2}, 1, 2)), Map.of());
            Weights.from(file).loadInto(new Sequential(List.of(table, new Linear(table.weight(), null))));
            assertThat(table.weight().toFloatArray()).containsExactly(1, 2);
        }
    }
}
