package dev.mezzo.tensor.kernels;

import static dev.mezzo.testing.TensorAssertions.assertClose;
import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.core.DType;
import dev.mezzo.core.Memory;
import dev.mezzo.tensor.AttentionOptions;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.support.Samples;
import dev.mezzo.testing.Tolerance;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.ShrinkingMode;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Fused attention over several blocks of queries and keys, against loops in f64. */
class AttentionKernelTest {
    private static final int HEADS = 4;

    @Property(seed = "1", tries = 80, shrinking = ShrinkingMode.OFF)
    void matchesPlainLoops(@ForAll long seed, @ForAll boolean causal) {
        try (var _ = MemoryScope.open()) {
            Samples samples = new Samples(seed);
            int queries = samples.size(1, 5, 47, 48, 49, 64, 97, 150);
            int keys = samples.size(queries, queries, queries, 1, 31, 33, 64, 130, 300);
            int width = samples.size(1, 7, 16, 32, 33);
            int valueWidth = samples.size(width, width, 3, 40);
            DType dtype = samples.floating();
            Tensor q = samples.reals(dtype, 2, 2, queries, width).requiresGrad(true);
            Tensor k = samples.reals(dtype, 2, 2, keys, width).requiresGrad(true);
            Tensor v = samples.reals(dtype, 2, 2, keys, valueWidth).requiresGrad(true);
            Tensor dy = samples.reals(dtype, 2, 2, queries, valueWidth);
            AttentionOptions options = causal ? AttentionOptions.CAUSAL : AttentionOptions.FULL;
            double[] added = new double[queries * keys];
            if (samples.random.nextBoolean()) {
                boolean keepsOrDrops = samples.random.nextBoolean();
                Arrays.setAll(
                        added,
                        _ -> samples.random.nextInt(3) == 0
                                ? Double.NEGATIVE_INFINITY
                                : keepsOrDrops ? 0 : samples.random.nextInt(3));
                Tensor mask = Tensor.of(added, queries, keys).to(dtype);
                options = options.withMask(samples.arranged(keepsOrDrops ? mask.eq(0) : mask));
            }
            for (int i = 0; i < added.length && causal; i++) {
                added[i] = i % keys > i / keys + keys - queries ? Double.NEGATIVE_INFINITY : added[i];
            }

            Tensor y = q.attention(k, v, options);
            y.backward(dy);

            Loops loops = new Loops(q, k, v, dy, added);
            // Three sums follow each other, and the longest has this many terms.
            Tolerance tolerance = Tolerance.scaled(
                    Tolerance.roundoff(dtype),
                    (16 + 2 * Math.sqrt(Math.max(queries, keys))) * Tolerance.roundoff(DType.F32));
            assertClose(y, loops.result, tolerance, "result");
            assertClose(q.grad(), loops.ofQuery, tolerance, "query");
            assertClose(k.grad(), loops.ofKey, tolerance, "key");
            assertClose(v.grad(), loops.ofValue, tolerance, "value");
        }
    }

    /** The reference spells attention out in f64, with the mask that the same generator draws. */
    @ParameterizedTest
    @CsvSource({"3, 2, 40, 3", "3, 70, 45, 3", "48, 1, 700, 1"})
    void dropoutDropsTheWeightsThatItsGeneratorNames(int batch, int queries, int keys, int keyBatch) {
        try (var _ = MemoryScope.open()) {
            Samples samples = new Samples(keys);
            List<Tensor> operands = Stream.of(
                            samples.reals(DType.F32, batch, 2, queries, 32),
                            samples.reals(DType.F32, keyBatch, 2, keys, 32),
                            samples.reals(DType.F32, keyBatch, 2, keys, 32))
                    .map(operand -> operand.requiresGrad(true))
                    .toList();
            List<Tensor> wide = operands.stream()
                    .map(operand -> operand.detach().to(DType.F64).requiresGrad(true))
                    .toList();
            Tensor dy = samples.reals(DType.F32, batch, 2, queries, 32);
            Tensor kept = Generator.seeded(5).bernoulli(0.75, batch, 2, queries, keys);
            Tensor expected = wide.get(0)
                    .matmul(wide.get(1).transpose(-2, -1))
                    .div(Math.sqrt(32))
                    .softmax(-1)
                    .mul(kept)
                    .div(0.75)
                    .matmul(wide.get(2));
            expected.backward(dy.to(DType.F64));

            Tensor y = operands.get(0)
                    .attention(
                            operands.get(1),
                            operands.get(2),
                            AttentionOptions.FULL.withDropout(0.25, Generator.seeded(5)));
            y.backward(dy);

            Tolerance tolerance = Tolerance.scaled(0, (16 + 2 * Math.sqrt(keys)) * Tolerance.roundoff(DType.F32));
            assertClose(y, expected.toDoubleArray(), tolerance, "result");
            for (int i = 0; i < 3; i++) {
                assertClose(operands.get(i).grad(), wide.get(i).grad().toDoubleArray(), tolerance, "operand " + i);
            }
        }
    }

    @Test
    void dropoutAndABooleanMaskTakeNoMemoryForEachPairOfPositions() {
        try (var _ = MemoryScope.open()) {
            int positions = 1024;
            Tensor x = Tensor.ones(positions, 8).requiresGrad(true);
            AttentionOptions options = AttentionOptions.FULL
                    .withMask(Tensor.ones(DType.BOOL, positions, positions))
                    .withDropout(0.1, Generator.seeded(0));
            Memory.resetPeak();
            long before = Memory.liveBytes();

            x.attention(x, x, options).sum().backward();

            assertThat(Memory.peakBytes() - before).isLessThan(positions * positions / 2);
        }
    }

    private static final class Loops {
        final double[] result;
        final double[] ofQuery;
        final double[] ofKey;
        final double[] ofValue;

        Loops(Tensor query, Tensor key, Tensor value, Tensor seed, double[] added) {
            double[] q = query.toDoubleArray();
            double[] k = key.toDoubleArray();
            double[] v = value.toDoubleArray();
            double[] dy = seed.toDoubleArray();
            int queries = (int) query.size(-2);
            int keys = (int) key.size(-2);
            int width = (int) key.size(-1);
            int valueWidth = (int) value.size(-1);
            double scale = 1 / Math.sqrt(width);
            result = new double[dy.length];
            ofQuery = new double[q.length];
            ofKey = new double[k.length];
            ofValue = new double[v.length];
            for (int row = 0; row < HEADS * queries; row++) {
                int first = row / queries * keys;
                double[] weights = new double[keys];
                for (int j = 0; j < keys; j++) {
                    weights[j] = Math.exp(scale * dot(q, row, k, first + j, width) + added[row % queries * keys + j]);
                }
                double total = Arrays.stream(weights).sum();
                for (int j = 0; j < keys && total > 0; j++) {
                    weights[j] /= total;
                    addRow(result, row, weights[j], v, first + j, valueWidth);
                    addRow(ofValue, first + j, weights[j], dy, row, valueWidth);
                }
                double mean = dot(dy, row, result, row, valueWidth);
                for (int j = 0; j < keys; j++) {
                    double ofScore = scale * weights[j] * (dot(dy, row, v, first + j, valueWidth) - mean);
                    addRow(ofQuery, row, ofScore, k, first + j, width);
                    addRow(ofKey, first + j, ofScore, q, row, width);
                }
            }
        }

        private static double dot(double[] a, int rowOfA, double[] b, int rowOfB, int width) {
            double sum = 0;
            for (int i = 0; i < width; i++) {
                sum += a[rowOfA * width + i] * b[rowOfB * width + i];
            }
            return sum;
        }

        private static void addRow(double[] to, int toRow, double factor, double[] from, int fromRow, int width) {
            for (int i = 0; i < width; i++) {
                to[toRow * width + i] += factor * from[fromRow * width + i];
            }
        }
    }
}
