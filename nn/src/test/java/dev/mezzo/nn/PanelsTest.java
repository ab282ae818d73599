package dev.mezzo.nn;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.core.DType;
import dev.mezzo.core.Memory;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.ScaledTensor;
import dev.mezzo.tensor.Tensor;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.ShrinkingMode;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Products with weights that do not learn, against arithmetic in f64 on the values that the weights stand for. */
final class PanelsTest {
    private static final List<String> KINDS = List.of("f32", "bf16", "f16", "int8", "int4", "e4m3", "mxfp8", "mxfp4");

    private static Linear layer(String kind, Tensor weight, Tensor bias, SplittableRandom random) {
        Linear layer;
        if (kind.matches("b?f\\d+")) {
            layer = new Linear(weight.toCopy(DType.parse(kind)), bias);
        } else {
            ScaledFormat format = ScaledFormat.parse(kind);
            if (!kind.startsWith("mx") && random.nextBoolean()) {
                format = kind.equals("int4")
                        ? format.perBlock(1, 32L * random.nextInt(1, 6))
                        : format.perBlock(
                                random.nextBoolean() ? 1 : random.nextInt(1, 130),
                                random.nextBoolean() ? 8 << random.nextInt(7) : random.nextInt(1, 300));
            }
            layer = new Linear(ScaledTensor.of(weight, format), bias);
        }
        layer.eval();
        return layer;
    }

    private static double[] values(Linear layer) {
        return (layer.scaledWeight() == null
                        ? layer.weight()
                        : layer.scaledWeight().toTensor())
                .toDoubleArray();
    }

    /** The manual's rule for the inputs of a weight in 4 bits. */
    private static double[] inEightBits(Tensor rows) {
        double[] x = rows.toDoubleArray();
        int width = (int) rows.size(1);
        for (int start = 0, end; start < x.length; start = end) {
            end = Math.min(start + 32, (start / width + 1) * width);
            float scale = Math.max(
                    (float) Arrays.stream(x, start, end).map(Math::abs).max().orElseThrow() / 127, Float.MIN_NORMAL);
            for (int i = start; i < end; i++) {
                x[i] = Math.rint(x[i] * (1 / scale)) * scale;
            }
        }
        return x;
    }

    @Property(tries = 160, seed = "1", shrinking = ShrinkingMode.OFF)
    void aRowIsRightAndHasTheSameBitsAloneInABatchAndUnpacked(@ForAll long seed) {
        SplittableRandom random = new SplittableRandom(seed);
        Generator draws = Generator.seeded(seed);
        String kind = KINDS.get(random.nextInt(KINDS.size()));
        int in = random.nextBoolean() ? 32 * random.nextInt(1, 20) : random.nextInt(1, 600);
        int out = random.nextInt(6) == 0 ? random.nextInt(1, 64) : random.nextInt(64, 400);
        int rows = random.nextInt(4) == 0 ? random.nextInt(31, 50) : random.nextInt(2, 14);
        try (var _ = MemoryScope.open()) {
            // Large weights in f16 take another path than small ones.
            Tensor weight = draws.randn(out, in).mul(draws.randn(out, 1).exp()).mul(random.nextBoolean() ? 1e-3 : 100);
            Tensor bias = draws.randn(out);
            Linear layer = layer(kind, weight, bias.copy(), random);
            Tensor x = draws.randn(rows, in);
            double[] w = values(layer);

            float[] unpacked = layer.forward(x.copy().requiresGrad(true)).toFloatArray();
            try (var _ = Autograd.off()) {
                assertThat(layer.forward(x).toFloatArray()).as(kind).isEqualTo(unpacked);
                int row = random.nextInt(rows);
                assertThat(layer.forward(x.select(0, row)).toFloatArray())
                        .as(kind)
                        .isEqualTo(Arrays.copyOfRange(unpacked, row * out, (row + 1) * out));
                assertThat(layer.forward(x.slice(0, 0, 2)).toFloatArray())
                        .as(kind)
                        .isEqualTo(Arrays.copyOf(unpacked, 2 * out));
            }
            assertThat(values(layer)).isEqualTo(w);

            double[] inputs = kind.endsWith("4") ? inEightBits(x) : x.toDoubleArray(), added = bias.toDoubleArray();
            for (int i = 0; i < unpacked.length; i++) {
                double sum = added[i % out], size = Math.abs(sum);
                for (int p = 0; p < in; p++) {
                    double term = inputs[i / out * in + p] * w[i % out * in + p];
                    sum += term;
                    size += Math.abs(term);
                }
                if (!(Math.abs(unpacked[i] - sum) <= (in + 3) * 0x1p-24 * size)) {
                    throw new AssertionError(
                            "%s [%d, %d]: result %d is %s, not %s".formatted(kind, out, in, i, unpacked[i], sum));
                }
            }
            layer.free();
        }
    }

    /** Every term is the largest that the format has, which fills a 16-bit lane as far as it can be filled. */
    @ParameterizedTest
    @CsvSource({"int4, 1, 8", "int4, 5, -8", "mxfp4, 1, 6", "mxfp4, 5, -6"})
    void theLargestSumsAreExact(String format, int rows, int value) {
        try (var _ = MemoryScope.open()) {
            ScaledTensor weight = ScaledTensor.of(Tensor.ones(128, 96).mul(value), ScaledFormat.parse(format));
            for (int input : new int[] {127, -127}) {
                assertThat(Tensor.ones(rows, 96).mul(input).linear(weight, null).toFloatArray())
                        .containsOnly(96f * input * value);
            }
        }
    }

    @Test
    void whatIsNotFiniteReachesItsOwnResultsAlone() {
        for (String kind : KINDS) {
            try (var _ = MemoryScope.open();
                    var _ = Autograd.off()) {
                Tensor weight = Tensor.ones(128, 64), x = Tensor.ones(3, 64);
                weight.select(0, 70).select(0, 3).fillInPlace(Double.NaN);
                x.select(0, 1).select(0, 40).fillInPlace(Double.POSITIVE_INFINITY);
                Tensor finite = layer(kind, weight, null, new SplittableRandom(1).split())
                        .forward(x)
                        .isFinite();
                assertThat(finite.select(0, 1).any().item()).as(kind).isZero();
                assertThat(finite.select(1, 70).any().item()).as(kind).isZero();
                assertThat(finite.select(0, 0).toDoubleArray())
                        .as(kind)
                        .isEqualTo(finite.select(0, 2).toDoubleArray())
                        .contains(1.0);
            }
        }
    }

    @Test
    void aWeightIsPackedWhereItLiesAndStillTakesWrites() {
        try (var _ = MemoryScope.open();
                var _ = Autograd.off()) {
            Linear layer =
                    layer("f16", Tensor.arange(128 * 64).remainder(7).reshape(128, 64), null, new SplittableRandom(0));
            Tensor row = layer.weight().select(0, 65), x = Tensor.ones(64);
            long before = Memory.liveBytes();
            layer.forward(x).free();
            assertThat(Memory.liveBytes()).isEqualTo(before);
            row.fillInPlace(0.5);
            assertThat(layer.forward(x).select(0, 65).item()).isEqualTo(32);
            assertThat(row.toFloatArray()).containsOnly(0.5f);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"f32", "f16", "int4"})
    void threadsMayMultiplyWhileOthersReadTheWeight(String kind) throws Exception {
        Tensor weight = Generator.seeded(0).randint(-8, 8, 192, 32).to(DType.F32);
        weight.select(1, 0).fillInPlace(-8);
        Linear layer = layer(kind, weight, null, new SplittableRandom(0));
        double[] values = weight.toDoubleArray(), sums = weight.sum(1).mul(127).toDoubleArray();
        Tensor x = Tensor.ones(32).mul(127);
        try (ExecutorService pool = Executors.newFixedThreadPool(3)) {
            List<Future<?>> jobs = IntStream.range(0, 3)
                    .<Future<?>>mapToObj(thread -> pool.submit(() -> {
                        for (int round = 0; round < 300; round++) {
                            try (var _ = MemoryScope.open();
                                    var _ = Autograd.off()) {
                                boolean reads = (round + thread) % 3 == 0;
                                assertThat(
                                                reads
                                                        ? values(layer)
                                                        : layer.forward(x).toDoubleArray())
                                        .isEqualTo(reads ? values : sums);
                            }
                        }
                    }))
                    .toList();
            for (Future<?> job : jobs) {
                job.get();
            }
        }
    }
}
