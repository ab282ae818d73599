package dev.mezzo.nn;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.ScaledTensor;
import dev.mezzo.tensor.Tensor;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

final class CalibrationTest {
    /** Inputs of 96 features that mostly lie in 12 dimensions. */
    private static Tensor inputs(long rows, long seed) {
        Generator random = Generator.seeded(seed);
        return random.randn(rows, 12)
                .matmul(Generator.seeded(0).randn(12, 96))
                .add(random.randn(rows, 96).mul(0.3));
    }

    private static Layer model() {
        Generator random = Generator.seeded(1);
        return new Sequential(new Linear(96, 80, random), new Linear(80, 70, random));
    }

    @ParameterizedTest
    @ValueSource(strings = {"int8", "int4", "e4m3", "mxfp8", "mxfp4"})
    @Tag("heavy")
    void itHalvesTheErrorOnInputsThatItHasNotSeen(String name) {
        try (var _ = MemoryScope.open()) {
            Layer nearest = model(), calibrated = model(), inPieces = model();
            Tensor samples = inputs(500, 2), unseen = inputs(100, 3), exact = model().forward(unseen);
            ScaledFormat format = ScaledFormat.parse(name);
            Layers.narrow(nearest, format, _ -> true);
            Layers.narrow(calibrated, format, _ -> true, Calibration.on(() -> calibrated.forward(samples)));
            Layers.narrow(
                    inPieces,
                    format,
                    _ -> true,
                    Calibration.on(() -> inPieces.forward(samples)).withMemory(1));

            assertThat(calibrated.forward(unseen).sub(exact).norm().item())
                    .isLessThan(nearest.forward(unseen).sub(exact).norm().item() / 2);
            assertThat(inPieces.forward(unseen).toFloatArray())
                    .isEqualTo(calibrated.forward(unseen).toFloatArray());
            assertThat(calibrated.isTraining()).isTrue();
        }
    }

    /** The oracle is the paper's first form in f64: round a column, move its error by the inverse, and eliminate it from that. */
    @Test
    void theCodesAreThoseOfOptimalBrainQuantisation() {
        int rows = 10, n = 96;
        try (var _ = MemoryScope.open()) {
            Tensor x = inputs(400, 4),
                    weight = Generator.seeded(5).randn(rows, n),
                    moments = x.transpose(0, 1).matmul(x);
            ScaledTensor found = ScaledTensor.calibrated(weight, ScaledFormat.INT4, moments);
            double[] h = moments.toDoubleArray(),
                    w = weight.toDoubleArray(),
                    scales = found.scales().toDoubleArray();
            double damping = 0.01
                    * IntStream.range(0, n)
                            .mapToDouble(i -> h[i * n + i])
                            .average()
                            .orElseThrow();
            List<Integer> order = IntStream.range(0, n)
                    .boxed()
                    .sorted(Comparator.comparingDouble(i -> -h[i * n + i]))
                    .toList();
            order.forEach(i -> h[i * n + i] += damping);
            invert(h, n);
            for (int column : order) {
                double[] pivots = Arrays.copyOfRange(h, column * n, (column + 1) * n);
                for (int row = 0; row < rows; row++) {
                    double scale = scales[row * 3 + column / 32], value = w[row * n + column];
                    double error = value - Math.clamp(Math.rint(value / scale), -8, 7) * scale;
                    for (int other = 0; other < n; other++) {
                        w[row * n + other] -= error * pivots[other] / pivots[column];
                    }
                }
                for (int i = 0; i < n * n; i++) {
                    h[i] -= pivots[i / n] * pivots[i % n] / pivots[column];
                }
            }
            assertThat(found.toTensor().toDoubleArray()).containsExactly(w, within(1e-6));
        }
    }

    private static void invert(double[] matrix, int n) {
        for (int k = 0; k < n; k++) {
            double pivot = matrix[k * n + k];
            matrix[k * n + k] = 1;
            for (int j = 0; j < n; j++) {
                matrix[k * n + j] /= pivot;
            }
            for (int i = 0; i < n; i++) {
                double factor = i == k ? 0 : matrix[i * n + k];
                matrix[i * n + k] -= factor;
                for (int j = 0; j < n; j++) {
                    matrix[i * n + j] -= factor * matrix[k * n + j];
                }
            }
        }
    }

    @Test
    void samplesThatAreNotFiniteChangeNothing() {
        try (var _ = MemoryScope.open()) {
            Layer model = model();
            Calibration broken = Calibration.on(() -> model.forward(inputs(4, 0).div(0)));
            assertThatThrownBy(() -> Layers.narrow(model, ScaledFormat.INT4, _ -> true, broken))
                    .hasMessageContaining("not finite");
            assertThat(model.namedParameters()).containsKeys("0.weight", "1.weight");
        }
    }
}
