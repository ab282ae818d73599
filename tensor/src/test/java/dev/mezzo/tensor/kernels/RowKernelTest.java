package dev.mezzo.tensor.kernels;

import static dev.mezzo.testing.TensorAssertions.assertClose;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Reduction;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.support.Samples;
import dev.mezzo.testing.Tolerance;
import java.util.Arrays;
import java.util.Comparator;
import java.util.stream.IntStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.ShrinkingMode;

/** The kernels that walk rows, at every kind of tail and across the edges of their blocks, against loops in f64. */
class RowKernelTest {
    private static final int[] LENGTHS = {
        1, 2, 3, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 100, 129, 1023, 1024, 1025, 2049, 4095, 4096, 4097, 8200
    };

    private static int rowsFor(Samples samples, int length) {
        return length > 200 ? samples.size(1, 2, 9) : samples.size(1, 3, 63, 65, 130);
    }

    private static double[] row(double[] values, int row, int length) {
        return Arrays.copyOfRange(values, row * length, (row + 1) * length);
    }

    private static double logSumExp(double[] values) {
        return Math.log(Arrays.stream(values).map(Math::exp).sum());
    }

    private static double dot(double[] a, double[] b) {
        return IntStream.range(0, a.length).mapToDouble(i -> a[i] * b[i]).sum();
    }

    @Property(seed = "1", tries = 120, shrinking = ShrinkingMode.OFF)
    void foldsAndScans(@ForAll long seed) {
        try (var _ = MemoryScope.open()) {
            Samples samples = new Samples(seed);
            int outer = samples.size(1, 3);
            int length = samples.size(LENGTHS);
            int inner = length > 200 ? samples.size(1, 1, 3, 17) : samples.size(1, 1, 2, 17, 1025);
            DType dtype = samples.random.nextInt(6) == 0 ? DType.F64 : samples.floating();
            Tensor quarters = samples.quarters(dtype, outer, length, inner);
            Tensor reals = samples.reals(dtype, outer, length, inner);
            double[] terms = quarters.toDoubleArray();
            double[] values = reals.toDoubleArray();
            double[] running = new double[terms.length];
            double[] sums = new double[outer * inner];
            double[] largest = new double[sums.length];
            double[] smallest = new double[sums.length];
            long[] places = new long[sums.length];
            for (int i = 0; i < terms.length; i++) {
                int result = i / (length * inner) * inner + i % inner;
                int place = i / inner % length;
                sums[result] += terms[i];
                running[i] = sums[result];
                smallest[result] = place == 0 ? values[i] : Math.min(smallest[result], values[i]);
                if (place == 0 || values[i] > largest[result]) {
                    largest[result] = values[i];
                    places[result] = place;
                }
            }

            Tolerance oneRounding = Tolerance.scaled(Tolerance.roundoff(dtype), 0);
            assertClose(quarters.sum(1), sums, oneRounding, "sum");
            assertClose(quarters.sum(), new double[] {Arrays.stream(sums).sum()}, oneRounding, "total");
            assertClose(quarters.cumsum(1), running, oneRounding, "cumsum");
            assertArrayEquals(largest, reals.max(1).toDoubleArray());
            assertArrayEquals(smallest, reals.min(1).toDoubleArray());
            assertArrayEquals(places, reals.argmax(1).toLongArray());
        }
    }

    @Property(seed = "2", tries = 40, shrinking = ShrinkingMode.OFF)
    void topkIsTheStartOfAStableSort(@ForAll long seed) {
        try (var _ = MemoryScope.open()) {
            Samples samples = new Samples(seed);
            int length = samples.size(LENGTHS);
            int k = samples.random.nextInt(length + 1);
            Tensor x = samples.quarters(samples.floating(), length);
            double[] values = x.toDoubleArray();
            int[] sorted = IntStream.range(0, length)
                    .boxed()
                    .sorted(Comparator.comparingDouble(i -> -values[i]))
                    .limit(k)
                    .mapToInt(i -> i)
                    .toArray();
            assertArrayEquals(sorted, x.topk(k, 0).indices().toIntArray());
        }
    }

    @Property(seed = "3", tries = 60, shrinking = ShrinkingMode.OFF)
    void elementwiseBroadcastsAcrossTiles(@ForAll long seed) {
        try (var _ = MemoryScope.open()) {
            Samples samples = new Samples(seed);
            int length = samples.size(LENGTHS);
            int rows = rowsFor(samples, length);
            DType dtype = samples.floating();
            Tensor a = samples.reals(dtype, rows, length);
            Tensor b = samples.reals(dtype, samples.size(1, rows), samples.size(1, length));
            double[] left = a.toDoubleArray();
            double[] right = b.toDoubleArray();
            int width = (int) b.size(1);
            double[] products = new double[left.length];
            Arrays.setAll(products, i -> left[i] * right[i / length % (right.length / width) * width + i % width]);
            double[] rounded = Tensor.of(products).to(dtype).toDoubleArray();

            assertArrayEquals(rounded, a.mul(b).toDoubleArray());
            assertArrayEquals(rounded, a.mulInPlace(b).toDoubleArray());
        }
    }

    @Property(seed = "4", tries = 40, shrinking = ShrinkingMode.OFF)
    void embeddingCopiesRowsAndSumsTheirGradients(@ForAll long seed) {
        try (var _ = MemoryScope.open()) {
            Samples samples = new Samples(seed);
            int length = samples.size(LENGTHS);
            int[] indices = samples.random.ints(rowsFor(samples, length), 0, 5).toArray();
            DType dtype = samples.floating();
            Tensor table = samples.reals(dtype, 5, length).requiresGrad(true);
            Tensor dy = samples.quarters(dtype, indices.length, length);
            double[] entries = table.toDoubleArray();
            double[] seeds = dy.toDoubleArray();
            double[] chosen = new double[seeds.length];
            double[] sums = new double[entries.length];
            for (int i = 0; i < seeds.length; i++) {
                chosen[i] = entries[indices[i / length] * length + i % length];
                sums[indices[i / length] * length + i % length] += seeds[i];
            }

            Tensor y = Tensor.of(indices).embedding(table);
            y.backward(dy);

            assertArrayEquals(chosen, y.toDoubleArray());
            assertClose(table.grad(), sums, Tolerance.scaled(Tolerance.roundoff(dtype), 0), "gradient");
        }
    }

    @Property(seed = "5", tries = 100, shrinking = ShrinkingMode.OFF)
    void softmaxes(@ForAll long seed, @ForAll boolean logarithmic) {
        try (var _ = MemoryScope.open()) {
            Samples samples = new Samples(seed);
            int n = samples.size(LENGTHS);
            int rows = rowsFor(samples, n);
            DType dtype = samples.floating();
            Tensor x = samples.reals(dtype, rows, n).requiresGrad(true);
            Tensor dy = samples.reals(dtype, rows, n);
            Tensor y = logarithmic ? x.logSoftmax(1) : x.softmax(1);
            y.backward(dy);

            double[] logits = x.toDoubleArray();
            double[] seeds = dy.toDoubleArray();
            // The gradient starts from the result as it was rounded.
            double[] saved = y.toDoubleArray();
            double[] expected = new double[logits.length];
            double[] gradient = new double[logits.length];
            for (int row = 0; row < rows; row++) {
                double shift = logSumExp(row(logits, row, n));
                double total = Arrays.stream(row(seeds, row, n)).sum();
                double weighted = dot(row(seeds, row, n), row(saved, row, n));
                for (int i = row * n; i < (row + 1) * n; i++) {
                    expected[i] = logarithmic ? logits[i] - shift : Math.exp(logits[i] - shift);
                    gradient[i] =
                            logarithmic ? seeds[i] - Math.exp(saved[i]) * total : saved[i] * (seeds[i] - weighted);
                }
            }
            assertClose(y, expected, Tolerance.ofResult(dtype), "result");
            assertClose(x.grad(), gradient, Tolerance.ofResult(dtype), "gradient");
        }
    }

    @Property(seed = "6", tries = 100, shrinking = ShrinkingMode.OFF)
    void crossEntropy(@ForAll long seed, @ForAll boolean smoothed) {
        try (var _ = MemoryScope.open()) {
            Samples samples = new Samples(seed);
            int n = samples.size(LENGTHS);
            int rows = rowsFor(samples, n);
            double smoothing = smoothed ? 0.125 : 0;
            int[] targets = samples.random.ints(rows, -1, n).toArray();
            DType dtype = samples.floating();
            Tensor x = samples.reals(dtype, rows, n).requiresGrad(true);
            Tensor dy = samples.reals(dtype, rows);
            double[] logits = x.toDoubleArray();
            double[] seeds = dy.toDoubleArray();
            double[] losses = new double[rows];
            double[] gradient = new double[logits.length];
            for (int row = 0; row < rows; row++) {
                double shift = logSumExp(row(logits, row, n));
                for (int i = 0; i < n && targets[row] >= 0; i++) {
                    double wanted = smoothing / n + (i == targets[row] ? 1 - smoothing : 0);
                    losses[row] += wanted * (shift - logits[row * n + i]);
                    gradient[row * n + i] = seeds[row] * (Math.exp(logits[row * n + i] - shift) - wanted);
                }
            }

            Tensor y = x.crossEntropy(Tensor.of(targets), -1, smoothing, Reduction.NONE);
            y.backward(dy);

            assertClose(y, losses, Tolerance.ofResult(dtype), "losses");
            assertClose(x.grad(), gradient, Tolerance.ofResult(dtype), "gradient");
        }
    }

    @Property(seed = "7", tries = 100, shrinking = ShrinkingMode.OFF)
    void norms(@ForAll long seed, @ForAll boolean centred) {
        try (var _ = MemoryScope.open()) {
            Samples samples = new Samples(seed);
            int n = samples.size(LENGTHS);
            int rows = rowsFor(samples, n);
            // Large enough to keep a short row of nearly equal values well conditioned.
            double epsilon = 0.25;
            DType dtype = samples.floating();
            Tensor x = samples.reals(dtype, rows, n).requiresGrad(true);
            Tensor weight = samples.reals(samples.floating(), n).requiresGrad(true);
            Tensor bias = samples.reals(weight.dtype(), n).requiresGrad(true);
            Tensor dy = samples.quarters(dtype, rows, n);
            double[] inputs = x.toDoubleArray();
            double[] seeds = dy.toDoubleArray();
            double[] w = weight.toDoubleArray();
            double[] b = centred ? bias.toDoubleArray() : new double[n];
            double[] expected = new double[inputs.length];
            double[] ofInput = new double[inputs.length];
            double[] ofWeight = new double[n];
            double[] ofBias = new double[n];
            for (int row = 0; row < rows; row++) {
                double mean = centred ? Arrays.stream(row(inputs, row, n)).sum() / n : 0;
                double[] deviations = Arrays.stream(row(inputs, row, n))
                        .map(value -> value - mean)
                        .toArray();
                double scale = 1 / Math.sqrt(dot(deviations, deviations) / n + epsilon);
                double[] rowSeeds = row(seeds, row, n);
                double[] scaled = IntStream.range(0, n)
                        .mapToDouble(i -> rowSeeds[i] * w[i])
                        .toArray();
                double drift = centred ? Arrays.stream(scaled).sum() / n : 0;
                double slope = dot(scaled, deviations) * scale * scale / n;
                for (int i = 0; i < n; i++) {
                    expected[row * n + i] = deviations[i] * scale * w[i] + b[i];
                    ofInput[row * n + i] = scale * (scaled[i] - drift - deviations[i] * slope);
                    ofWeight[i] += rowSeeds[i] * deviations[i] * scale;
                    ofBias[i] += rowSeeds[i];
                }
            }

            Tensor y = centred ? x.layerNorm(weight, bias, epsilon) : x.rmsNorm(weight, epsilon);
            y.backward(dy);

            assertClose(y, expected, Tolerance.ofResult(dtype), "result");
            assertClose(x.grad(), ofInput, Tolerance.ofResult(dtype), "input");
            assertClose(weight.grad(), ofWeight, Tolerance.ofResult(weight.dtype()), "weight");
            if (centred) {
                assertClose(bias.grad(), ofBias, Tolerance.ofResult(bias.dtype()), "bias");
            }
        }
    }
}
