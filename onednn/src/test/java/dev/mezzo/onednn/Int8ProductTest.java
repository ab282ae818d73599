package dev.mezzo.onednn;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.amp.Autocast;
import dev.mezzo.core.DType;
import dev.mezzo.kernels.Backend;
import dev.mezzo.kernels.internal.matmul.Routing;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.ScaledTensor;
import dev.mezzo.tensor.Tensor;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.UnaryOperator;
import java.util.stream.DoubleStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.ShrinkingMode;
import net.jqwik.api.Tag;
import org.junit.jupiter.api.Test;

/** Products under int8 autocast, against the manual's definition in exact integers, on every back end. */
final class Int8ProductTest {
    /** Returns the codes of each row, and then its scale. */
    private static double[][] rounded(Tensor matrix, int largest) {
        return matrix.detach().unbind(0).stream()
                .map(Tensor::toDoubleArray)
                .map(row -> {
                    float scale = Math.max(
                            (float) Arrays.stream(row).map(Math::abs).max().orElseThrow() / largest, Float.MIN_NORMAL);
                    return DoubleStream.concat(
                                    Arrays.stream(row).map(value -> Math.rint(value * (1 / scale))),
                                    DoubleStream.of(scale))
                            .toArray();
                })
                .toArray(double[][]::new);
    }

    private static float[] product(double[][] rows, double[][] columns, float[] bias) {
        float[] out = new float[rows.length * columns.length];
        for (int i = 0; i < out.length; i++) {
            double[] a = rows[i / columns.length], b = columns[i % columns.length];
            int terms = a.length - 1;
            double sum = 0;
            for (int p = 0; p < terms; p++) {
                sum += a[p] * b[p];
            }
            out[i] = Math.fma(
                    (float) sum * (float) b[terms], (float) a[terms], bias == null ? 0 : bias[i % columns.length]);
        }
        return out;
    }

    private static float[] product(Tensor a, Tensor b, float[] bias) {
        return product(rounded(a, 127), rounded(b.transpose(0, 1), 63), bias);
    }

    private static void onEveryBackEnd(Runnable check) {
        try {
            Backend.choose(Backend.JAVA);
            check.run();
            Backend.choose(Backend.ONEDNN);
            check.run();
            Routing.choose(Routing.Choice.ACCELERATOR, SimulatedUnits::new);
            check.run();
        } finally {
            Backend.choose(Backend.AUTO);
        }
    }

    @Property(tries = 25, seed = "1", shrinking = ShrinkingMode.OFF)
    void aLinearLayerAndItsGradientsHaveTheDefinedBits(@ForAll long seed) {
        SplittableRandom random = new SplittableRandom(seed);
        Generator draws = Generator.seeded(seed);
        int rows = random.nextInt(1, 70), out = random.nextInt(30, 140);
        int in = random.nextInt(8) == 0 ? random.nextInt(1025, 1200) : random.nextInt(1, 140);
        try (var _ = MemoryScope.open()) {
            // Equal magnitudes give the largest codes everywhere, which would saturate a careless sum of pairs.
            UnaryOperator<Tensor> shaped =
                    random.nextInt(4) == 0 ? values -> values.add(1).sign() : values -> values;
            Tensor x = shaped.apply(draws.randn(rows, in)).requiresGrad(true),
                    weight = shaped.apply(draws.randn(out, in)).requiresGrad(true);
            Tensor bias = draws.randn(out), seeds = draws.randn(rows, out);
            List<float[]> expected = List.of(
                    product(x, weight.transpose(0, 1), bias.toFloatArray()),
                    product(seeds, weight, null),
                    product(seeds.transpose(0, 1), x, null));
            onEveryBackEnd(() -> {
                Tensor y;
                try (var _ = Autocast.to(DType.I8)) {
                    y = x.linear(weight, bias);
                }
                List<Tensor> gradients = Autograd.gradients(List.of(y), List.of(seeds), List.of(x, weight));
                assertThat(y.toFloatArray()).isEqualTo(expected.get(0));
                assertThat(gradients.get(0).toFloatArray()).isEqualTo(expected.get(1));
                assertThat(gradients.get(1).toFloatArray()).isEqualTo(expected.get(2));
            });
        }
    }

    @Property(tries = 12, seed = "2", shrinking = ShrinkingMode.OFF)
    @Tag("heavy")
    void aWeightInInt8KeepsItsOwnCodes(@ForAll long seed) {
        SplittableRandom random = new SplittableRandom(seed);
        Generator draws = Generator.seeded(seed);
        int rows = random.nextInt(1, 50),
                out = random.nextInt(1, 200),
                in = random.nextBoolean() ? 128 : random.nextInt(1, 140);
        try (var _ = MemoryScope.open()) {
            Tensor x = draws.randn(rows, in);
            ScaledTensor weight = ScaledTensor.of(draws.randn(out, in), ScaledFormat.INT8);
            double[][] stored = Tensor.cat(List.of(weight.codes().to(DType.F32), weight.scales()), 1).unbind(0).stream()
                    .map(Tensor::toDoubleArray)
                    .toArray(double[][]::new);
            onEveryBackEnd(() -> {
                try (var _ = Autocast.to(DType.I8)) {
                    assertThat(x.linear(weight, null).toFloatArray()).isEqualTo(product(rounded(x, 127), stored, null));
                }
            });
        }
    }

    @Test
    void theGradientOfACrossEntropyIsNotRounded() {
        try (var _ = MemoryScope.open()) {
            Tensor x = Tensor.zeros(8, 40).requiresGrad(true), weight = Tensor.ones(1000, 40), loss;
            try (var _ = Autocast.to(DType.I8)) {
                loss = x.linear(weight, null).crossEntropy(Tensor.arange(8));
            }
            // Each row of the logits' gradient sums to zero, unless its 999 small elements vanish.
            assertThat(Autograd.gradients(loss, List.of(x))
                            .getFirst()
                            .abs()
                            .max()
                            .item())
                    .isLessThan(1e-5);
        }
    }

    /** Its last tile has one column, which oneDNN would misread. */
    @Test
    void aColumnMoreThanATileIsRight() {
        try (var _ = MemoryScope.open()) {
            Tensor a = Generator.seeded(0).randn(9, 40), b = Generator.seeded(1).randn(40, 513);
            onEveryBackEnd(() -> {
                try (var _ = Autocast.to(DType.I8)) {
                    assertThat(a.matmul(b).toFloatArray()).isEqualTo(product(a, b, null));
                }
            });
        }
    }

    @Test
    void eachMatrixOfABatchHasItsOwnScales() {
        try (var _ = MemoryScope.open()) {
            Tensor a = Generator.seeded(0).randn(3, 9, 40),
                    b = Generator.seeded(1).randn(3, 40, 20);
            onEveryBackEnd(() -> {
                try (var _ = Autocast.to(DType.I8)) {
                    assertThat(a.matmul(b).select(0, 2).toFloatArray())
                            .isEqualTo(product(a.select(0, 2), b.select(0, 2), null));
                }
            });
        }
    }
}
