package dev.mezzo.kernels.internal.nn;

import static dev.mezzo.kernels.internal.matmul.MicroKernel.COLUMNS;
import static dev.mezzo.kernels.internal.matmul.MicroKernel.ROWS;

import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.matmul.Matrix;
import dev.mezzo.kernels.internal.matmul.Multiplier;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Simd;

/**
 * Two-dimensional convolution in f32, as a matrix product with each image's {@link Patches}. No operand is empty.
 *
 * <p>Images are [batch, groups * channels, height, width]. Filters are f32 [groups, outputs, weights + 1], each ending
 * in its bias. Results and their gradients are [batch * groups, outputs, positions].
 *
 * @param channels the input channels in one group
 * @param outputs the output channels in one group
 */
public record Convolution(Axis down, Axis across, long groups, int channels, int outputs) {
    /** How the filter moves along one axis of an image. */
    public record Axis(int size, int kernel, int stride, int padding, int dilation) {
        public long padded() {
            return size + 2L * padding;
        }

        /** Returns the distance from the first pixel under the filter to the last, both included. */
        public long reach() {
            return (kernel - 1L) * dilation + 1;
        }

        public int outputs() {
            return (int) ((padded() - reach()) / stride + 1);
        }
    }

    /** Returns the number of weights in one filter. */
    public int weights() {
        return channels * down.kernel * across.kernel;
    }

    public int positions() {
        return down.outputs() * across.outputs();
    }

    private long costPerImage() {
        return (long) positions() * weights() * (1 + outputs / 16);
    }

    /** Writes to a contiguous result. */
    public void forward(Operand images, Operand filters, Operand result) {
        int width = across.outputs();
        Multiplier multiplier = Multiplier.of(result.dtype());
        Workers.split(result.size(0), costPerImage(), (from, to, space) -> {
            Patches patches = new Patches(down, across, channels, space);
            for (long item = from; item < to; item++) {
                patches.read(images, item);
                for (int first = 0; first < down.outputs(); first += patches.band) {
                    int rows = Math.min(patches.band, down.outputs() - first);
                    patches.unfold(first, rows);
                    Matrix out = Matrix.of(result, item).from(0, (long) first * width);
                    Matrix own = Matrix.of(filters, item % groups);
                    multiplier.multiply(own, patches.matrix, null, out, outputs, rows * width, weights() + 1, space);
                }
            }
        });
    }

    public void imageGradient(Operand ofResult, Operand filters, Operand ofImages) {
        int width = across.outputs();
        Multiplier multiplier = Multiplier.of(ofResult.dtype());
        Workers.split(ofResult.size(0), costPerImage(), (from, to, space) -> {
            Patches patches = new Patches(down, across, channels, space);
            for (long item = from; item < to; item++) {
                patches.clear();
                for (int first = 0; first < down.outputs(); first += patches.band) {
                    int rows = Math.min(patches.band, down.outputs() - first);
                    Matrix dy = Matrix.of(ofResult, item).from(0, (long) first * width);
                    Matrix own = Matrix.of(filters, item % groups).transposed();
                    multiplier.multiply(own, dy, null, patches.matrix, weights(), rows * width, outputs, space);
                    patches.fold(first, rows);
                }
                patches.write(ofImages, item);
            }
        });
    }

    /**
     * Cuts the batch into as many shares as {@code sums} has, and writes the transposed gradient of the filters for
     * each. The sums are contiguous f32 [shares, groups, weights + 1, outputs].
     */
    public void filterGradient(Operand ofResult, Operand images, Operand sums) {
        long batch = images.size(0);
        long shares = sums.size(0);
        int height = weights() + 1;
        Multiplier multiplier = Multiplier.of(ofResult.dtype());
        Workers.split(shares * groups, costPerImage() * (batch / shares), (from, to, space) -> {
            Patches patches = new Patches(down, across, channels, space);
            int rowLength = Simd.roundUp(outputs, COLUMNS);
            long bytes = 4L * Simd.roundUp(height, ROWS) * rowLength;
            Matrix sum = Matrix.floats(space.take(bytes), rowLength);
            for (long part = from; part < to; part++) {
                Raw.zero(sum.address(), bytes);
                long share = part / groups;
                for (long image = batch * share / shares; image < batch * (share + 1) / shares; image++) {
                    long item = image * groups + part % groups;
                    patches.read(images, item);
                    accumulate(multiplier, patches, Matrix.of(ofResult, item).transposed(), sum, space);
                }
                Matrix out = Matrix.of(sums, part);
                for (int row = 0; row < height; row++) {
                    out.write(row, outputs, sum.row(row), space);
                }
            }
        });
    }

    private void accumulate(Multiplier multiplier, Patches patches, Matrix dy, Matrix sum, Workspace space) {
        long width = across.outputs();
        for (int first = 0; first < down.outputs(); first += patches.band) {
            int rows = Math.min(patches.band, down.outputs() - first);
            patches.unfold(first, rows);
            multiplier.multiply(
                    patches.matrix, dy.from(first * width, 0), sum, sum, weights() + 1, outputs, rows * width, space);
        }
    }
}
