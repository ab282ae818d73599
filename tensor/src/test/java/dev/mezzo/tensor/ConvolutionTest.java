package dev.mezzo.tensor;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.within;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.Threads;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Sizes that reach the kernel's bands, blocks and shares. Small whole numbers keep every sum exact. */
class ConvolutionTest {
    @ParameterizedTest
    @CsvSource({"F32, 3", "F32, 37", "BF16, 16"})
    void maximaWithoutAGradientAreThoseOfTheWindows(DType dtype, int channels) {
        Tensor drawn = Generator.seeded(0).randn(2, channels, 6, 10);
        Tensor x = drawn.maskedFill(drawn.gt(2), Double.NaN)
                .maskedFill(drawn.lt(0), Double.NEGATIVE_INFINITY)
                .to(dtype);
        assertThat(x.maxPool2d(PoolOptions.window(2)).toDoubleArray())
                .isEqualTo(x.reshape(2, channels, 3, 2, 5, 2).max(5).max(3).toDoubleArray());
    }

    @ParameterizedTest
    @CsvSource({"F32", "F64"})
    void anInfiniteGradientOfATransposedConvolutionReachesOnlyItsOwnWeight(DType dtype) {
        Tensor w = Tensor.ones(dtype, 1, 1, 2).requiresGrad(true);
        Tensor.ones(dtype, 1, 1, 1)
                .convTranspose1d(w, null, ConvOptions.DEFAULT)
                .backward(Tensor.of(new double[] {Double.POSITIVE_INFINITY, 1}, 1, 1, 2)
                        .to(dtype));
        assertThat(w.grad().toDoubleArray()).containsExactly(Double.POSITIVE_INFINITY, 1);
    }

    private final Generator random = Generator.seeded(2);

    @ParameterizedTest
    @CsvSource({
        // batch, groups, channels, outputs, height, width, size, stride, padding, dilation, dtype
        "1, 1, 32, 7, 19, 17, 3, 1, 1, 1, F32",
        "19, 2, 1, 33, 6, 9, 2, 2, 3, 2, F32",
        "2, 1, 2, 32, 3, 300, 3, 1, 0, 1, F16",
        "3, 1, 3, 270, 4, 4, 1, 1, 0, 1, BF16",
        "2, 3, 2, 1, 40, 35, 4, 3, 1, 2, BF16",
        "2, 2, 2, 2, 5, 6, 3, 2, 1, 1, F64",
        "0, 1, 2, 3, 4, 4, 3, 1, 0, 1, F32"
    })
    void matchesTheDefinition(
            int batch,
            int groups,
            int channels,
            int outputs,
            int height,
            int width,
            int size,
            int stride,
            int padding,
            int dilation,
            DType dtype) {
        int rows = (height + 2 * padding - dilation * (size - 1) - 1) / stride + 1;
        int columns = (width + 2 * padding - dilation * (size - 1) - 1) / stride + 1;
        try (var _ = MemoryScope.open()) {
            Tensor x = wholes(dtype, batch, height, width, groups * channels)
                    .permute(0, 3, 1, 2)
                    .requiresGrad(true);
            Tensor w = wholes(dtype, groups * outputs, channels, size, size).requiresGrad(true);
            Tensor b = wholes(dtype, groups * outputs).requiresGrad(true);
            Tensor dy = wholes(dtype, batch, groups * outputs, columns, rows).transpose(2, 3);
            Tensor y = x.conv2d(
                    w,
                    b,
                    ConvOptions.DEFAULT
                            .withStride(stride)
                            .withPadding(padding)
                            .withDilation(dilation)
                            .withGroups(groups));
            y.backward(dy);

            double[] pixels = x.toDoubleArray();
            double[] weights = w.toDoubleArray();
            double[] biases = b.toDoubleArray();
            double[] slopes = dy.toDoubleArray();
            double[] sums = new double[slopes.length];
            double[] ofPixels = new double[pixels.length];
            double[] ofWeights = new double[weights.length];
            double[] ofBiases = new double[biases.length];
            for (int at = 0; at < sums.length; at++) {
                int plane = at / (rows * columns);
                int filter = plane % biases.length;
                sums[at] = biases[filter];
                ofBiases[filter] += slopes[at];
                for (int k = 0; k < channels * size * size; k++) {
                    int row = at / columns % rows * stride - padding + k / size % size * dilation;
                    int column = at % columns * stride - padding + k % size * dilation;
                    if (row >= 0 && row < height && column >= 0 && column < width) {
                        int pixel = ((plane / outputs * channels + k / (size * size)) * height + row) * width + column;
                        int weight = filter * channels * size * size + k;
                        sums[at] += pixels[pixel] * weights[weight];
                        ofPixels[pixel] += slopes[at] * weights[weight];
                        ofWeights[weight] += slopes[at] * pixels[pixel];
                    }
                }
            }
            assertRoundedOnce(y, sums, dtype);
            assertRoundedOnce(x.grad(), ofPixels, dtype);
            assertRoundedOnce(w.grad(), ofWeights, dtype);
            assertRoundedOnce(b.grad(), ofBiases, dtype);
        }
    }

    private Tensor wholes(DType dtype, int... shape) {
        return random.randint(-9, 10, Arrays.stream(shape).asLongStream().toArray())
                .to(dtype);
    }

    private static void assertRoundedOnce(Tensor actual, double[] exact, DType dtype) {
        assertThat(actual.dtype()).isEqualTo(dtype);
        assertThat(actual.toDoubleArray())
                .containsExactly(Tensor.of(exact).to(dtype).toDoubleArray(), within(0.0));
    }

    /** Winograd's differences would make NaN of these. */
    @Test
    void anInfiniteOrHugePixelGivesWhatTheDefinitionDoes() {
        for (double extreme : new double[] {Double.POSITIVE_INFINITY, 3e38}) {
            try (var _ = MemoryScope.open()) {
                Tensor x = Tensor.zeros(1, 16, 6, 6);
                x.select(1, 0).select(1, 2).slice(1, 1, 3).fillInPlace(extreme);
                Tensor w = Tensor.full(0.25, DType.F32, 16, 16, 3, 3).requiresGrad(true);
                Tensor y = x.conv2d(w, null, ConvOptions.DEFAULT);
                y.backward(y.onesLike().mul(0.25));
                float half = (float) extreme / 2;
                assertThat(y.select(1, 5).select(1, 1).toFloatArray()).containsExactly(half, half, half / 2, 0);
                assertThat(y.select(2, 3).toFloatArray()).containsOnly(0);
                assertThat(w.grad().select(0, 3).select(0, 0).select(0, 0).toFloatArray())
                        .containsExactly(half, half, half / 2);
            }
        }
    }

    @Test
    void anImageHasTheSameBitsInAnyBatchAndLayout() {
        try (var _ = MemoryScope.open()) {
            Tensor x = random.randn(5, 24, 9, 11);
            Tensor w = random.randn(20, 24, 3, 3);
            Tensor alone = x.slice(0, 3, 4).permute(0, 2, 3, 1).contiguous().permute(0, 3, 1, 2);
            assertThat(alone.conv2d(w, null, ConvOptions.DEFAULT).toFloatArray())
                    .isEqualTo(
                            x.conv2d(w, null, ConvOptions.DEFAULT).select(0, 3).toFloatArray());
        }
    }

    @Test
    void theWeightGradientHasTheSameBitsOnAnyNumberOfThreads() {
        int before = Threads.count();
        try (var _ = MemoryScope.open()) {
            Tensor x = random.randn(21, 4, 12, 12);
            Tensor w = random.randn(5, 4, 3, 3).requiresGrad(true);
            List<float[]> gradients = new ArrayList<>();
            for (int threads : new int[] {1, 3}) {
                Threads.setCount(threads);
                x.conv2d(w, null, ConvOptions.DEFAULT).pow(2).sum().backward();
                gradients.add(w.grad().toFloatArray());
                w.zeroGrad();
            }
            assertThat(gradients.get(1)).isEqualTo(gradients.get(0));
        } finally {
            Threads.setCount(before);
        }
    }

    @Test
    void maxPoolingPassesNaNOnAndNeverChoosesPadding() {
        float low = Float.NEGATIVE_INFINITY;
        Tensor x = Tensor.of(new float[] {low, Float.NaN, 5, -0f, 0f, -3, -2}, 1, 1, 7)
                .requiresGrad(true);
        Tensor y = x.maxPool2d(PoolOptions.window(1, 2).withPadding(0, 1));
        y.backward(y.onesLike());
        assertThat(y.toFloatArray()).isEqualTo(new float[] {low, Float.NaN, -0f, -2});
        assertThat(x.grad().toFloatArray()).containsExactly(1, 1, 0, 1, 0, 0, 1);
    }

    @Test
    void misfitsAreRefused() {
        Tensor x = Tensor.ones(1, 2, 3, 3);
        ConvOptions vast = ConvOptions.DEFAULT.withPadding(Integer.MAX_VALUE);
        assertThatIllegalArgumentException()
                .isThrownBy(() -> x.conv2d(Tensor.ones(1, 3, 1, 1), null, ConvOptions.DEFAULT))
                .withMessageContaining("[1, 3, 1, 1]");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> x.conv2d(Tensor.ones(1, 2, 4, 1), null, ConvOptions.DEFAULT))
                .withMessageContaining("more padding");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> x.conv2d(Tensor.ones(1, 2, 1, 1), null, vast))
                .withMessageContaining("too large");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> x.maxPool2d(PoolOptions.window(4)))
                .withMessageContaining("0 by 0");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> x.adaptiveAvgPool2d(1L << 40, 1))
                .withMessageContaining("too large");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> PoolOptions.window(2).withPadding(2))
                .withMessageContaining("half");
    }
}
