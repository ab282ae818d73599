package dev.mezzo.tensor.kernels;

import static dev.mezzo.testing.TensorAssertions.assertClose;
import static dev.mezzo.testing.Tolerance.assertRoundedOnce;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.Threads;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.Recaster;
import dev.mezzo.tensor.support.Samples;
import dev.mezzo.testing.Tolerance;
import java.util.List;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.ShrinkingMode;

/** Matrix products across the edges of the kernel's blocks, against plain loops in f64. */
class ProductKernelTest {
    private static final int[] SMALL = {1, 2, 5, 6, 7, 12, 13, 15, 16, 17, 31, 32, 33, 47, 48, 49, 64, 97};
    private static final int[] LARGE = {128, 255, 256, 257, 272, 511, 513, 1025, 1027, 2100};
    private static final List<DType> OPERANDS =
            List.of(DType.F32, DType.F32, DType.BF16, DType.F16, DType.F8_E4M3, DType.F8_E5M2);

    /** Returns rows, inner size and columns, of which up to two are large. */
    private static int[] sizes(Samples samples) {
        int[] sizes = {samples.size(SMALL), samples.size(SMALL), samples.size(SMALL)};
        sizes[samples.random.nextInt(3)] = samples.size(LARGE);
        sizes[samples.random.nextInt(3)] = samples.size(samples.size(SMALL), samples.size(SMALL), 258);
        return sizes;
    }

    /** Multiplies [.., m, k] by [.., k, n], which have the same batch dimensions. */
    private static double[] product(Tensor left, Tensor right) {
        double[] a = left.toDoubleArray();
        double[] b = right.toDoubleArray();
        int m = (int) left.size(-2);
        int k = (int) left.size(-1);
        int n = (int) right.size(-1);
        double[] c = new double[a.length / k * n];
        for (int row = 0; row < a.length / k; row++) {
            for (int p = 0; p < k; p++) {
                for (int column = 0; column < n; column++) {
                    c[row * n + column] += a[row * k + p] * b[(row / m * k + p) * n + column];
                }
            }
        }
        return c;
    }

    /** Returns an operand that is now and then expanded along one dimension. */
    private static Tensor operand(Samples samples, DType dtype, long... shape) {
        long[] stored = shape.clone();
        if (samples.random.nextInt(4) == 0) {
            stored[samples.random.nextInt(shape.length)] = 1;
        }
        return samples.quarters(dtype, stored).expand(shape);
    }

    @Property(seed = "1", tries = 200, shrinking = ShrinkingMode.OFF)
    void exactSumsAreRoundedOnce(@ForAll long seed) {
        try (var _ = MemoryScope.open()) {
            Samples samples = new Samples(seed);
            int[] size = sizes(samples);
            int batch = samples.size(1, 1, 3);
            DType left = samples.oneOf(OPERANDS);
            DType right = samples.random.nextBoolean() ? left : samples.oneOf(OPERANDS);
            Tensor a = operand(samples, left, batch, size[0], size[1]);
            Tensor b = operand(samples, right, batch, size[1], size[2]);
            assertRoundedOnce(product(a, b), a.matmul(b));
        }
    }

    @Property(seed = "2", tries = 80, shrinking = ShrinkingMode.OFF)
    void linearAddsItsBiasBeforeRoundingAndHasExactGradients(@ForAll long seed) {
        try (var _ = MemoryScope.open()) {
            Samples samples = new Samples(seed);
            int[] size = sizes(samples);
            DType dtype = samples.random.nextInt(8) == 0 ? DType.F64 : samples.floating();
            Tensor x = operand(samples, dtype, size[0], size[1]).requiresGrad(true);
            Tensor weight = operand(samples, dtype, size[2], size[1]).requiresGrad(true);
            Tensor bias = operand(samples, dtype, size[2]).requiresGrad(true);
            Tensor dy = operand(samples, dtype, size[0], size[2]);
            double[] expected = product(x, weight.transpose(0, 1));
            double[] added = bias.toDoubleArray();
            for (int i = 0; i < expected.length; i++) {
                expected[i] += added[i % added.length];
            }

            Tensor y = x.linear(weight, bias);
            y.backward(dy);

            assertEquals(dtype, y.dtype());
            assertRoundedOnce(expected, y);
            assertRoundedOnce(product(dy, weight), x.grad());
            assertRoundedOnce(product(dy.transpose(0, 1), x), weight.grad());
            assertRoundedOnce(product(Tensor.ones(1, size[0]), dy), bias.grad());
        }
    }

    @Property(seed = "3", tries = 40, shrinking = ShrinkingMode.OFF)
    void sumsKeepF32AccuracyAndTheirBitsOnAnyThreadCount(@ForAll long seed) {
        int threads = Threads.count();
        try (var _ = MemoryScope.open()) {
            Samples samples = new Samples(seed);
            int[] size = sizes(samples);
            Tensor a = samples.reals(DType.F32, size[0], size[1]);
            Tensor b = samples.reals(DType.F32, size[1], size[2]);
            Threads.setCount(1);
            Tensor alone = a.matmul(b);
            Threads.setCount(samples.size(2, 3, 5));

            assertArrayEquals(alone.toFloatArray(), a.matmul(b).toFloatArray());
            // The roundings of a sum add up as a random walk.
            double roundings = 4 + 2 * Math.sqrt(size[1]);
            assertClose(
                    alone, product(a, b), Tolerance.scaled(0, roundings * Tolerance.roundoff(DType.F32)), "product");
        } finally {
            Threads.setCount(threads);
        }
    }

    @Property(seed = "4", tries = 40, shrinking = ShrinkingMode.OFF)
    void roundingWhilePackingEqualsCastingFirst(@ForAll long seed) {
        try (var _ = MemoryScope.open()) {
            Samples samples = new Samples(seed);
            int[] size = sizes(samples);
            DType half = samples.oneOf(List.of(DType.BF16, DType.F16));
            Tensor x = samples.reals(DType.F32, size[0], size[1]);
            Tensor weight = samples.reals(DType.F32, size[2], size[1]);
            Tensor bias = samples.reals(DType.F32, size[2]);
            float[] castFirst =
                    x.to(half).linear(weight.to(half), bias.to(half)).toFloatArray();
            try (var _ = Recaster.CURRENT.set((_, _, nominal, _) -> new Recaster.Recast(half, nominal))) {
                assertArrayEquals(castFirst, x.linear(weight, bias).toFloatArray());
            }
        }
    }

    @Property(seed = "5", tries = 60, shrinking = ShrinkingMode.OFF)
    void thinAndTinyProductsAreExactAndTheirBitsIgnoreTheLayout(@ForAll long seed) {
        try (var _ = MemoryScope.open()) {
            Samples samples = new Samples(seed);
            int few = samples.size(1, 1, 2, 3, 4, 5, 15, 16);
            int many = samples.size(1, 3, 4, 9, 67, 300);
            int inner = samples.size(3, 16, 17, 64, 100, 384, 2100);
            int batch = samples.size(1, 1, many * inner < 1000 ? 70 : 2);
            boolean fewRows = samples.random.nextBoolean();
            long[] left = {batch, fewRows ? few : many, inner};
            long[] right = {batch, inner, fewRows ? many : few};
            DType dtype = samples.floating();
            Tensor a = operand(samples, dtype, left);
            Tensor b = operand(samples, dtype, right);
            Tensor x = samples.reals(DType.F32, left);
            Tensor y = samples.reals(dtype, right);

            assertRoundedOnce(product(a, b), a.matmul(b));
            assertArrayEquals(
                    x.copy().matmul(y.copy()).toFloatArray(),
                    x.matmul(y.transpose(1, 2).copy().transpose(1, 2)).toFloatArray());
        }
    }
}
