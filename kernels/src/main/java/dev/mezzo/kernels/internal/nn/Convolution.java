package dev.mezzo.kernels.internal.nn;

import static dev.mezzo.kernels.internal.matmul.MicroKernel.COLUMNS;
import static dev.mezzo.kernels.internal.matmul.MicroKernel.ROWS;

import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.matmul.Gemm;
import dev.mezzo.kernels.internal.matmul.GemmPacking;
import dev.mezzo.kernels.internal.matmul.Matrix;
import dev.mezzo.kernels.internal.matmul.Multiplier;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Runs;
import dev.mezzo.kernels.internal.simd.Simd;
import java.util.List;

/**
 * Two-dimensional convolution in f32, as a matrix product with the images' {@link Patches}, or else {@link Depthwise}. No operand is empty.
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

    /** Returns how many images of a batch make one product, so that small ones still fill its columns. */
    public int imagesAtOnce(long batch) {
        int most = channels == 1 ? 1 : Math.max((Gemm.WIDTH + Gemm.WIDTH / 8) / positions(), 1);
        return (int) Math.ceilDiv(batch, Math.ceilDiv(batch, most));
    }

    /** Where other work is too little for the threads, they share out the output channels, in pieces of this size. */
    private int outputsAtOnce(long items) {
        return Simd.roundUp(Math.ceilDiv(outputs, (int) Math.ceilDiv(Workers.threads(), items)), 32);
    }

    /** Writes to a contiguous result. */
    public void forward(Operand images, Operand filters, Operand result) {
        if (channels == 1) {
            Workers.split(result.size(0), costPerImage(), (from, to, space) -> {
                Depthwise direct = new Depthwise(this, space);
                for (long item = from; item < to; item++) {
                    direct.forward(images, filters, result, item);
                }
            });
            return;
        }
        long batch = images.size(0);
        int together = imagesAtOnce(batch);
        int band = Patches.band(this);
        int bands = Math.ceilDiv(down.outputs(), band);
        long units = Math.ceilDiv(batch, together) * groups;
        int height = outputsAtOnce(units * bands);
        int pieces = Math.ceilDiv(outputs, height);
        Multiplier multiplier = Multiplier.of(result.dtype());
        Workers.split(units * bands * pieces, costPerImage() * together / bands / pieces, (from, to, space) -> {
            Patches patches = new Patches(this, together, space);
            Matrix joined = joined(together, space);
            for (long item = from; item < to; item++) {
                long unit = item / pieces / bands;
                long image = unit / groups * together;
                int count = (int) Math.min(together, batch - image);
                if (item == from || item % ((long) pieces * bands) == 0) {
                    patches.read(images, image, count, unit % groups);
                }
                int first = (int) (item / pieces % bands) * band;
                int rows = Math.min(band, down.outputs() - first);
                int output = (int) (item % pieces) * height;
                int filled = Math.min(height, outputs - output);
                patches.unfold(count, first, rows);
                Matrix own = Matrix.of(filters, unit % groups).from(output, 0);
                Matrix out = count > 1
                        ? joined
                        : Matrix.of(result, image * groups + unit % groups)
                                .from(output, (long) first * across.outputs());
                multiplier.multiply(
                        own, patches.matrix, null, out, filled, count * rows * across.outputs(), weights() + 1, space);
                for (int i = 0; i < count && count > 1; i++) {
                    Matrix part = Matrix.of(result, (image + i) * groups + unit % groups)
                            .from(output, 0);
                    for (int row = 0; row < filled; row++) {
                        part.write(row, positions(), joined.row(row) + 4L * i * positions(), space);
                    }
                }
            }
        });
    }

    /** Returns room for the outputs of several images side by side. */
    private Matrix joined(int images, Workspace space) {
        int stride = images == 1 ? 0 : Simd.roundUp(images * positions(), 16) + 16;
        return Matrix.floats(space.floats((long) outputs * stride), stride);
    }

    /** Returns the gradients of a group's outputs for some images, side by side. */
    private Matrix gradients(Operand ofResult, long image, int count, long group, Matrix joined, Workspace space) {
        for (int i = 0; i < count && count > 1; i++) {
            Matrix part = Matrix.of(ofResult, (image + i) * groups + group);
            GemmPacking.packRows(
                    part,
                    outputs,
                    positions(),
                    joined.address() + 4L * i * positions(),
                    (int) (joined.rowStep() / 4),
                    space);
        }
        return count > 1 ? joined : Matrix.of(ofResult, image * groups + group);
    }

    public void imageGradient(Operand ofResult, Operand filters, Operand ofImages) {
        if (channels == 1) {
            Workers.split(ofResult.size(0), costPerImage(), (from, to, space) -> {
                Depthwise direct = new Depthwise(this, space);
                List<Depthwise.Phase> phases = direct.phases();
                for (long item = from; item < to; item++) {
                    direct.imageGradient(ofResult, filters, ofImages, item, phases);
                }
            });
            return;
        }
        long batch = ofImages.size(0);
        int together = imagesAtOnce(Math.ceilDiv(batch, Workers.threads()));
        int band = Patches.band(this);
        Multiplier multiplier = Multiplier.of(ofResult.dtype());
        Workers.split(Math.ceilDiv(batch, together) * groups, costPerImage() * together, (from, to, space) -> {
            Patches patches = new Patches(this, together, space);
            Matrix joined = joined(together, space);
            for (long unit = from; unit < to; unit++) {
                long image = unit / groups * together;
                int count = (int) Math.min(together, batch - image);
                Matrix dy = gradients(ofResult, image, count, unit % groups, joined, space);
                Matrix own = Matrix.of(filters, unit % groups).transposed();
                patches.clear();
                for (int first = 0; first < down.outputs(); first += band) {
                    int rows = Math.min(band, down.outputs() - first);
                    multiplier.multiply(
                            own,
                            dy.from(0, (long) first * across.outputs()),
                            null,
                            patches.matrix,
                            weights(),
                            count * rows * across.outputs(),
                            outputs,
                            space);
                    patches.fold(count, first, rows);
                }
                patches.write(ofImages, image, count, unit % groups);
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
        int width = channels == 1 ? outputs : outputsAtOnce(shares * groups);
        int pieces = Math.ceilDiv(outputs, width);
        Workers.split(shares * groups * pieces, costPerImage() * (batch / shares) / pieces, (from, to, space) -> {
            Depthwise direct = channels == 1 ? new Depthwise(this, space) : null;
            int rowLength = Simd.roundUp(Math.min(width, outputs), COLUMNS);
            long bytes = 4L * Simd.roundUp(weights() + 1, ROWS) * rowLength;
            Matrix sum = Matrix.floats(space.take(bytes), rowLength);
            for (long item = from; item < to; item++) {
                long part = item / pieces;
                long share = part / groups;
                int output = (int) (item % pieces) * width;
                int count = Math.min(width, outputs - output);
                Raw.zero(sum.address(), bytes);
                long end = batch * (share + 1) / shares;
                if (direct == null) {
                    addProducts(
                            ofResult,
                            images,
                            new Share(batch * share / shares, end, part % groups, output, count),
                            sum,
                            space);
                } else {
                    for (long image = batch * share / shares; image < end; image++) {
                        direct.addFilterGradient(ofResult, images, image * groups + part % groups, sum);
                    }
                }
                Matrix out = Matrix.of(sums, part).from(0, output);
                Runs.copy(sum.address(), sum.rowStep(), out.address(), out.rowStep(), weights() + 1, 4 * count);
            }
        });
    }

    /** A range of images, and a range of one group's outputs. */
    private record Share(long from, long to, long group, int output, int outputs) {}

    private void addProducts(Operand ofResult, Operand images, Share share, Matrix sum, Workspace space) {
        long mark = space.mark();
        Multiplier multiplier = Multiplier.of(ofResult.dtype());
        int together = imagesAtOnce(share.to - share.from);
        int band = Patches.band(this);
        Patches patches = new Patches(this, together, space);
        Matrix joined = joined(together, space);
        for (long image = share.from; image < share.to; image += together) {
            int count = (int) Math.min(together, share.to - image);
            Matrix dy = gradients(ofResult, image, count, share.group, joined, space)
                    .transposed();
            patches.read(images, image, count, share.group);
            for (int first = 0; first < down.outputs(); first += band) {
                int rows = Math.min(band, down.outputs() - first);
                patches.unfold(count, first, rows);
                multiplier.multiply(
                        patches.matrix,
                        dy.from((long) first * across.outputs(), share.output),
                        sum,
                        sum,
                        weights() + 1,
                        share.outputs,
                        (long) count * rows * across.outputs(),
                        space);
            }
        }
        space.rewind(mark);
    }
}
