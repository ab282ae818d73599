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
        try (var _ = MemoryScope.open()) {
            Samples samples = new Samples(seed);
            Axis down = Axis.of(samples);
            Axis across = Axis.of(samples);
            int batch = samples.size(1, 2, 9);
            int groups = samples.size(1, 1, 2);
            int channels = samples.size(1, 3, 13);
            int filters = groups * samples.size(1, 7, 17, 40);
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
