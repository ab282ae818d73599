package dev.mezzo.kernels.internal.conv;

import static dev.mezzo.kernels.internal.matmul.MicroKernel.COLUMNS;
import static dev.mezzo.kernels.internal.simd.Domain.FLOAT;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.load;
import static dev.mezzo.kernels.internal.simd.Simd.store;

import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.matmul.Matrix;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Inline;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Runs;
import dev.mezzo.kernels.internal.simd.Simd;
import java.util.stream.IntStream;
import jdk.incubator.vector.FloatVector;
import org.jspecify.annotations.Nullable;

/**
 * Convolution in which each channel has one filter of its own. A row of pixels is a run of floats, and each tap is that
 * run at an offset, times weights that repeat with the channels.
 */
final class Depthwise {
    /** The sums that one call of the loop makes for each channel. */
    private static final int SUMS = 4;

    /** Few channels are taken for several pixels at once, to fill this many lanes whatever the vector width. */
    private static final int LOGICAL_LANES = 32;

    /** The floats of sums that stay in the L1 cache. */
    private static final int CACHED = 1 << 12;

    private static final int MOST_TERMS = 64;

    private final Stencil stencil;
    private final int channels;

    /** The pixels that count as one, and their floats. */
    private final int joined;

    private final int period;

    /** The bytes from the pixels that count as one to those of the next sum. */
    private final long step;

    Depthwise(Stencil stencil, int channels) {
        this.stencil = stencil;
        this.channels = channels;
        this.joined = stencil.across().stride() == 1 && channels < LOGICAL_LANES / 2
                ? LOGICAL_LANES / Integer.lowestOneBit(channels)
                : 1;
        this.period = joined * channels;
        this.step = 4L * period * stencil.across().stride();
    }

    /** The weights have a row for each channel. */
    void write(Operand source, Matrix weights, @Nullable Operand bias, Operand target) {
        int terms = stencil.terms();
        int width = stencil.across().count();
        int height = stencil.down().count();
        int unit = SUMS * joined;
        int length = Math.min(Math.max(CACHED / channels / unit, 1) * unit, Simd.roundUp(width, unit));
        int pieces = Math.ceilDiv(width, length);
        try (Workspace shared = Workspace.borrow()) {
            Matrix factors = factors(weights, bias, shared);
            Workers.split(
                    source.size(0) * height * pieces, (long) length * channels * (terms / 4 + 1), (from, to, space) -> {
                        long sums = space.floats((long) length * channels + COLUMNS);
                        PaddedPixels pixels = new PaddedPixels(source, stencil, SUMS * step, space);
                        long[] offsets = IntStream.range(0, terms)
                                .mapToLong(pixels::offset)
                                .toArray();
                        for (long item = from; item < to; item++) {
                            long image = item / pieces / height;
                            int y = (int) (item / pieces % height);
                            int x = (int) (item % pieces) * length;
                            int count = Math.min(length, width - x);
                            long first = pixels.pixel(image, y, x);
                            pixels.cover(first, pixels.pixel(image, y, x + count - 1));
                            for (long done = 0; done * joined < count; done += SUMS) {
                                weigh(
                                        sums + 4L * period * done,
                                        4L * period,
                                        factors.row(terms),
                                        0,
                                        pixels.address(first) + done * step,
                                        step,
                                        offsets,
                                        terms,
                                        factors.address(),
                                        factors.rowStep(),
                                        period);
                            }
                            stencil.write(sums, 4L * channels, count, channels, target, image, y, x, 0, space);
                        }
                    });
        }
    }

    /** Returns a period of weights for each term, and then one of the bias. */
    private Matrix factors(Matrix weights, @Nullable Operand bias, Workspace space) {
        int terms = stencil.terms();
        Matrix factors = Matrix.zeros(terms + 1, period + 2 * LOGICAL_LANES, space);
        for (int term = 0; term < terms; term++) {
            weights.transposed().readInto(stencil.tap(term), channels, factors.row(term), space);
        }
        if (bias != null) {
            bias.readInto(FLOAT, 0, channels, factors.row(terms), space);
        }
        for (int pixel = 1; pixel < joined; pixel++) {
            Runs.copy(
                    factors.address(),
                    factors.rowStep(),
                    factors.address() + 4L * pixel * channels,
                    factors.rowStep(),
                    terms + 1,
                    4 * channels);
        }
        return factors;
    }

    /** Writes contiguous f32 [channels, taps]. It is the same loop, with the result's gradient for its weights. */
    void writeFilterGradient(Operand images, Operand ofResult, Operand out) {
        int columns = Math.ceilDiv(stencil.across().count(), joined);
        int height = stencil.down().count();
        long items = images.size(0) * height * columns;
        int together = Math.clamp(4 * CACHED / period, 8, MOST_TERMS);
        int tapColumns = Simd.roundUp(stencil.across().terms(), SUMS);
        long tapStep = 4L * channels * stencil.across().spacing();
        PartialSums.write(items / MOST_TERMS, out, partial -> {
            long shares = partial.size(0);
            Workers.split(shares, items / shares * period * (stencil.terms() / 4 + 1), (from, to, space) -> {
                Matrix sums =
                        Matrix.zeros(stencil.down().terms() * tapColumns, Simd.roundUp(period, LOGICAL_LANES), space);
                PaddedPixels pixels = new PaddedPixels(images, stencil.filledUp(1, joined), SUMS * tapStep, space);
                PaddedPixels gradients =
                        new PaddedPixels(ofResult, stencil.overSums().filledUp(1, joined), 0, space);
                long[] offsets = new long[together];
                for (long share = from; share < to; share++) {
                    long end = items * (share + 1) / shares;
                    Raw.zero(sums.address(), stencil.down().terms() * sums.rowStep() * tapColumns);
                    for (long item = items * share / shares; item < end; item += together) {
                        int count = (int) Math.min(together, end - item);
                        long first = locate(pixels, item, count, columns, offsets);
                        gradients.cover(item * joined, (item + count) * joined - 1);
                        for (int tap = 0; tap < stencil.down().terms() * tapColumns; tap += SUMS) {
                            long values = first
                                    + pixels.offset(
                                            tap / tapColumns * stencil.across().terms() + tap % tapColumns);
                            weigh(
                                    sums.row(tap),
                                    sums.rowStep(),
                                    sums.row(tap),
                                    sums.rowStep(),
                                    values,
                                    tapStep,
                                    offsets,
                                    count,
                                    gradients.address(item * joined),
                                    4L * period,
                                    period);
                        }
                    }
                    writeTransposed(sums, tapColumns, partial.address(share * out.count()));
                }
            });
        });
    }

    /** Covers the pixels of some sums, and notes how far each one's are from the first's, whose address it returns. */
    private long locate(PaddedPixels pixels, long item, int count, int columns, long[] offsets) {
        int height = stencil.down().count();
        long image = item / columns / height;
        int y = (int) (item / columns % height);
        int column = (int) (item % columns);
        long first = pixels.pixel(image, y, column * joined);
        long last = first;
        for (int i = 0; i < count; i++) {
            last = pixels.pixel(image, y, column * joined);
            offsets[i] = (last - first) * pixels.pixelStep;
            if (++column == columns) {
                column = 0;
                image += ++y == height ? 1 : 0;
                y = y == height ? 0 : y;
            }
        }
        pixels.cover(first, last + joined - 1);
        return pixels.address(first);
    }

    private void writeTransposed(Matrix sums, int tapColumns, long to) {
        int terms = stencil.terms();
        for (int term = 0; term < terms; term++) {
            long row = sums.row((long) (term / stencil.across().terms()) * tapColumns
                    + term % stencil.across().terms());
            for (int i = period - 1; i >= channels; i--) {
                Raw.setFloat(row, i - channels, Raw.getFloat(row, i - channels) + Raw.getFloat(row, i));
            }
            Runs.spaced(row, 4, to + 4L * term, 4L * terms, 4, channels);
        }
    }

    /**
     * Writes four runs of {@code n} sums of factors times values, each plus its addend. The last channels come first,
     * so that what their vectors spill into the next run is written over.
     */
    private static void weigh(
            long out,
            long outStep,
            long addend,
            long addendStep,
            long values,
            long valueStep,
            long[] offsets,
            int terms,
            long factors,
            long factorStep,
            int n) {
        for (int i = (n - 1) & -COLUMNS; i >= 0; i -= COLUMNS) {
            FloatVector zero = FloatVector.zero(Simd.FLOATS);
            FloatVector a0 = zero, a1 = zero, b0 = zero, b1 = zero, c0 = zero, c1 = zero, d0 = zero, d1 = zero;
            long factor = factors + 4L * i;
            long base = values + 4L * i;
            for (int term = 0; term != terms; term++, factor += factorStep) {
                long a = base + offsets[term];
                long b = a + valueStep;
                long c = b + valueStep;
                long d = c + valueStep;
                FloatVector left = load(factor, 0);
                FloatVector right = load(factor, LANES);
                a0 = load(a, 0).fma(left, a0);
                a1 = load(a, LANES).fma(right, a1);
                b0 = load(b, 0).fma(left, b0);
                b1 = load(b, LANES).fma(right, b1);
                // As in the micro-kernel, this keeps C2 from unrolling and loading early, which would spill.
                if (a == 1) break;
                c0 = load(c, 0).fma(left, c0);
                c1 = load(c, LANES).fma(right, c1);
                d0 = load(d, 0).fma(left, d0);
                d1 = load(d, LANES).fma(right, d1);
            }
            finish(a0, a1, addend + 4L * i, out + 4L * i);
            finish(b0, b1, addend + 4L * i + addendStep, out + 4L * i + outStep);
            finish(c0, c1, addend + 4L * i + 2 * addendStep, out + 4L * i + 2 * outStep);
            finish(d0, d1, addend + 4L * i + 3 * addendStep, out + 4L * i + 3 * outStep);
        }
    }

    @Inline
    private static void finish(FloatVector left, FloatVector right, long addend, long out) {
        store(out, 0, left.add(load(addend, 0)));
        store(out, LANES, right.add(load(addend, LANES)));
    }
}
