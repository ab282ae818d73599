package dev.mezzo.tensor.kernels;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.support.Call;
import dev.mezzo.tensor.support.Samples;
import dev.mezzo.testing.Tolerance;
import java.util.Arrays;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.ShrinkingMode;

/** Convolutions of images that span several blocks of the product, against loops in f64. Every sum is exact in f32. */
class ConvolutionKernelTest {
    /** Where a filter's taps fall along one axis. */
    private record Axis(int pixels, int taps, int stride, int padding, int dilation) {
        static Axis of(Samples samples) {
            return new Axis(
                    samples.size(9, 9, 16, 19, 33),
                    samples.size(1, 2, 3, 5),
                    samples.size(1, 1, 2, 3),
                    samples.size(0, 1, 2),
                    samples.size(1, 1, 2));
        }

        int places() {
            return (pixels + 2 * padding - dilation * (taps - 1) - 1) / stride + 1;
        }

        /** Returns -1 in the padding. */
        int pixel(int place, int tap) {
            int pixel = place * stride + tap * dilation - padding;
            return pixel >= 0 && pixel < pixels ? pixel : -1;
        }
    }

    @Property(seed = "1", tries = 60, shrinking = ShrinkingMode.OFF)
    void resultAndGradientsAreRoundedOnce(@ForAll long seed) {
        Samples samples = new Samples(seed);
        int groups = samples.size(1, 1, 2);
        check(
                samples,
                Axis.of(samples),
                Axis.of(samples),
                samples.size(1, 2, 9),
                groups,
                samples.size(1, 3, 13),
                groups * samples.size(1, 7, 17, 40));
    }

    /** Filters of 3 by 3 with many channels take Winograd's method, where sums of quarters are exact too. */
    @Property(seed = "2", tries = 16, shrinking = ShrinkingMode.OFF)
    void manyChannelsUnderSmallFilters(@ForAll long seed) {
        Samples samples = new Samples(seed);
        int groups = samples.size(1, 1, 2);
        int channels = samples.size(16, 17, 24, 259);
        int side = channels > 100 ? 4 : samples.size(3, 7, 21);
        check(
                samples,
                new Axis(side, 3, 1, samples.size(0, 1, 1, 3), 1),
                new Axis(samples.size(4, 5, 30), 3, 1, samples.size(0, 1, 2), 1),
                samples.size(1, 2, 5),
                groups,
                channels,
                groups * samples.size(16, 19, 33));
    }

    @Property(seed = "3", tries = 40, shrinking = ShrinkingMode.OFF)
    void oneFilterOrAFewForEachChannel(@ForAll long seed) {
        Samples samples = new Samples(seed);
        int groups = samples.size(1, 3, 8, 17, 40, 150);
        check(
                samples,
                Axis.of(samples),
                Axis.of(samples),
                samples.size(1, 2, 5),
                groups,
                1,
                groups * samples.size(1, 1, 1, 2));
    }

    private static void check(
            Samples samples, Axis down, Axis across, int batch, int groups, int channels, int filters) {
        try (var _ = MemoryScope.open()) {
            DType dtype = samples.floating();
            Tensor input = samples.quarters(dtype, batch, (long) groups * channels, down.pixels, across.pixels)
                    .requiresGrad(true);
            Tensor weight = samples.quarters(dtype, filters, channels, down.taps, across.taps)
                    .requiresGrad(true);
            Tensor bias = samples.quarters(dtype, filters).requiresGrad(true);
            Tensor gradient = samples.quarters(dtype, batch, filters, down.places(), across.places());
            double[] x = input.toDoubleArray();
            double[] w = weight.toDoubleArray();
            double[] b = bias.toDoubleArray();
            double[] dy = gradient.toDoubleArray();
            int places = down.places() * across.places();
            int taps = down.taps * across.taps;
            double[] y = new double[dy.length];
            double[] dx = new double[x.length];
            double[] dw = new double[w.length];
            double[] db = new double[b.length];
            Arrays.setAll(y, i -> b[i / places % filters]);
            for (int i = 0; i < y.length; i++) {
                int filter = i / places % filters;
                int firstPlane = (i / places / filters * groups + filter / (filters / groups)) * channels;
                db[filter] += dy[i];
                for (int tap = 0; tap < taps; tap++) {
                    int row = down.pixel(i % places / across.places(), tap / across.taps);
                    int column = across.pixel(i % across.places(), tap % across.taps);
                    for (int channel = 0; channel < channels && row >= 0 && column >= 0; channel++) {
                        int ofX = ((firstPlane + channel) * down.pixels + row) * across.pixels + column;
                        int ofW = (filter * channels + channel) * taps + tap;
                        y[i] += x[ofX] * w[ofW];
                        dx[ofX] += dy[i] * w[ofW];
                        dw[ofW] += dy[i] * x[ofX];
                    }
                }
            }

            Tensor result = input.conv2d(weight, bias, Call.convolution(new int[] {
                down.stride, across.stride, down.padding, across.padding, down.dilation, across.dilation, groups
            }));
            result.backward(gradient);

            assertArrayEquals(gradient.shape().toArray(), result.shape().toArray());
            Tolerance.assertRoundedOnce(y, result);
            Tolerance.assertRoundedOnce(dx, input.grad());
            Tolerance.assertRoundedOnce(dw, weight.grad());
            Tolerance.assertRoundedOnce(db, bias.grad());
        }
    }
}
