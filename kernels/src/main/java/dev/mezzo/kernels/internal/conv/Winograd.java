package dev.mezzo.kernels.internal.conv;

import static dev.mezzo.kernels.internal.matmul.MicroKernel.A_STEP;
import static dev.mezzo.kernels.internal.matmul.MicroKernel.COLUMNS;
import static dev.mezzo.kernels.internal.simd.Domain.FLOAT;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.load;
import static dev.mezzo.kernels.internal.simd.Simd.splat;
import static dev.mezzo.kernels.internal.simd.Simd.store;

import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.matmul.Matrix;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.reduce.Finite;
import dev.mezzo.kernels.internal.simd.Inline;
import java.util.List;
import jdk.incubator.vector.FloatVector;

/**
 * Winograd's F(2×2, 3×3), which gives a tile of 2 by 2 pixels in 16 multiplications, where the definition takes 36. In
 * one dimension, pixels d and weights g become
 *
 * <pre>  (d0 - d2, d1 + d2, d2 - d1, d3 - d1)  and  (g0, (g0 + g1 + g2) / 2, (g0 - g1 + g2) / 2, g2)</pre>
 *
 * and their products m give the sums {@code m0 + m1 + m2} and {@code m1 - m2 + m3}. The gradient of the filters takes
 * the transposes of the last two steps.
 */
final class Winograd extends Lowering {
    /** With fewer channels on either side, the transforms cost more than they save. */
    private static final int LEAST_CHANNELS = 16;

    private static final int GRADIENT_STRIDE = GRADIENT_BYTES / 4;

    Winograd(Stencil stencil, int channels) {
        super(stencil, channels, 2, 16, channels);
    }

    /** Leaves the batch out of account, so that an image has the same result in any. */
    static boolean serves(Stencil stencil, int channels, int outputs) {
        return Math.min(channels, outputs) >= LEAST_CHANNELS && serves(stencil.down()) && serves(stencil.across());
    }

    private static boolean serves(Sweep sweep) {
        return sweep.terms() == 3 && sweep.stride() == 1 && sweep.spacing() == 1 && sweep.count() > 1;
    }

    @Override
    int tilesAtOnce(int outputs) {
        // Few tiles stay in the L2 cache, but large filters have to come from further away for each block.
        return (long) channels * outputs > 1 << 12 ? BLOCK : BLOCK / 4;
    }

    @Override
    int biasedProduct() {
        return 5;
    }

    @Override
    void packTiles(PaddedPixels pixels, List<Run> runs, long channel, int firstTerm, int terms, long to) {
        for (Run run : runs) {
            transformPixels(
                    address(pixels, run, channel + firstTerm),
                    pixels.rowStep,
                    pixels.pixelStep,
                    run.count(),
                    terms,
                    to + (long) run.index() * A_STEP);
        }
    }

    private static void transformPixels(long from, long rowStep, long pixelStep, int tiles, int n, long to) {
        for (int tile = 0, i = 0; tile < tiles; ) {
            long a = from + 2 * pixelStep * tile + 4L * i;
            long b = a + pixelStep;
            long c = b + pixelStep;
            long d = c + pixelStep;
            long target = to + (long) A_STEP * tile + 4L * i;
            FloatVector a2 = load(a + 2 * rowStep, 0),
                    b2 = load(b + 2 * rowStep, 0),
                    c2 = load(c + 2 * rowStep, 0),
                    d2 = load(d + 2 * rowStep, 0);
            storePixels(
                    target,
                    0,
                    load(a, 0).sub(a2),
                    load(b, 0).sub(b2),
                    load(c, 0).sub(c2),
                    load(d, 0).sub(d2));
            FloatVector a1 = load(a + rowStep, 0),
                    b1 = load(b + rowStep, 0),
                    c1 = load(c + rowStep, 0),
                    d1 = load(d + rowStep, 0);
            storePixels(target, 4, a1.add(a2), b1.add(b2), c1.add(c2), d1.add(d2));
            storePixels(target, 8, a2.sub(a1), b2.sub(b1), c2.sub(c1), d2.sub(d1));
            storePixels(
                    target,
                    12,
                    load(a + 3 * rowStep, 0).sub(a1),
                    load(b + 3 * rowStep, 0).sub(b1),
                    load(c + 3 * rowStep, 0).sub(c1),
                    load(d + 3 * rowStep, 0).sub(d1));
            i += LANES;
            if (i >= n) {
                i = 0;
                tile++;
            }
        }
    }

    @Inline
    private static void storePixels(
            long to, int product, FloatVector d0, FloatVector d1, FloatVector d2, FloatVector d3) {
        store(to, product * PRODUCT_STRIDE, d0.sub(d2));
        store(to, (product + 1) * PRODUCT_STRIDE, d1.add(d2));
        store(to, (product + 2) * PRODUCT_STRIDE, d2.sub(d1));
        store(to, (product + 3) * PRODUCT_STRIDE, d3.sub(d1));
    }

    @Override
    void packFilters(long staged, int taps, int firstChannel, int count, long to, long productStep) {
        long first = stencil.tap(0);
        transformFilters(
                staged + first * TERM_BYTES,
                (long) taps * TERM_BYTES,
                (stencil.tap(3) - first) * TERM_BYTES,
                (stencil.tap(1) - first) * TERM_BYTES,
                count,
                to + (long) firstChannel * TERM_BYTES,
                productStep);
    }

    private static void transformFilters(
            long from, long channelStep, long rowStep, long tapStep, int count, long to, long step) {
        for (int i = 0; i < 2 * count; i++) {
            long a = from + (i >> 1) * channelStep + 4L * LANES * (i & 1);
            long b = a + tapStep;
            long c = b + tapStep;
            long target = to + 4L * LANES * i;
            FloatVector a0 = load(a, 0), b0 = load(b, 0), c0 = load(c, 0);
            storeFilters(target, step, a0, b0, c0);
            FloatVector a2 = load(a + 2 * rowStep, 0), b2 = load(b + 2 * rowStep, 0), c2 = load(c + 2 * rowStep, 0);
            storeFilters(target + 12 * step, step, a2, b2, c2);
            FloatVector outerA = a0.add(a2), outerB = b0.add(b2), outerC = c0.add(c2);
            FloatVector a1 = load(a + rowStep, 0), b1 = load(b + rowStep, 0), c1 = load(c + rowStep, 0);
            storeFilters(target + 4 * step, step, half(outerA.add(a1)), half(outerB.add(b1)), half(outerC.add(c1)));
            storeFilters(target + 8 * step, step, half(outerA.sub(a1)), half(outerB.sub(b1)), half(outerC.sub(c1)));
        }
    }

    @Inline
    private static void storeFilters(long to, long step, FloatVector g0, FloatVector g1, FloatVector g2) {
        FloatVector outer = g0.add(g2);
        store(to, 0, g0);
        store(to + step, 0, half(outer.add(g1)));
        store(to + 2 * step, 0, half(outer.sub(g1)));
        store(to + 3 * step, 0, g2);
    }

    @Inline
    private static FloatVector half(FloatVector x) {
        return x.mul(splat(0.5f));
    }

    /** The differences turn an infinity into NaN, and can overflow where the definition's terms do not. */
    @Override
    boolean write(
            Matrix sums, long productStep, List<Run> runs, int outputs, Operand target, long channel, Workspace space) {
        long mark = space.mark();
        int rowLength = (int) (sums.rowStep() / 4);
        long rows = space.floats(4L * BLOCK * rowLength);
        boolean finite = true;
        for (Run run : runs) {
            long rowStep = 2L * run.count() * sums.rowStep();
            transformSums(sums.row(run.index()), productStep, rowLength, run.count(), rows, rowStep);
            finite &= Finite.all(FLOAT, rows, 4 * run.count() * rowLength);
            int count = Math.min(2 * run.count(), stencil.across().count() - run.x());
            for (int y = 0; y < Math.min(2, stencil.down().count() - run.y()); y++) {
                stencil.write(
                        rows + y * rowStep,
                        4L * rowLength,
                        count,
                        outputs,
                        target,
                        run.image(),
                        run.y() + y,
                        run.x(),
                        channel,
                        space);
            }
        }
        space.rewind(mark);
        return finite;
    }

    private static void transformSums(long from, long step, int n, int tiles, long to, long rowStep) {
        for (int tile = 0, i = 0; tile < tiles; ) {
            long m = from + 4 * ((long) n * tile + i);
            long target = to + 4 * (2L * n * tile + i);
            FloatVector a1 = load(m + step, 0), a2 = load(m + 2 * step, 0);
            FloatVector left0 = load(m, 0).add(a1).add(a2), right0 = a1.sub(a2).add(load(m + 3 * step, 0));
            FloatVector b1 = load(m + 5 * step, 0), b2 = load(m + 6 * step, 0);
            FloatVector left1 = load(m + 4 * step, 0).add(b1).add(b2),
                    right1 = b1.sub(b2).add(load(m + 7 * step, 0));
            FloatVector c1 = load(m + 9 * step, 0), c2 = load(m + 10 * step, 0);
            FloatVector left2 = load(m + 8 * step, 0).add(c1).add(c2),
                    right2 = c1.sub(c2).add(load(m + 11 * step, 0));
            store(target, 0, left0.add(left1).add(left2));
            store(target + 4L * n, 0, right0.add(right1).add(right2));
            FloatVector d1 = load(m + 13 * step, 0), d2 = load(m + 14 * step, 0);
            FloatVector left3 = load(m + 12 * step, 0).add(d1).add(d2),
                    right3 = d1.sub(d2).add(load(m + 15 * step, 0));
            store(target + rowStep, 0, left1.sub(left2).add(left3));
            store(target + rowStep + 4L * n, 0, right1.sub(right2).add(right3));
            i += LANES;
            if (i >= n) {
                i = 0;
                tile++;
            }
        }
    }

    @Override
    void packGradients(PaddedPixels gradients, Run run, long channel, long to) {
        transformGradients(
                address(gradients, run, channel),
                gradients.rowStep,
                gradients.pixelStep,
                run.count(),
                to + (long) run.index() * TERM_BYTES);
    }

    private static void transformGradients(long from, long rowStep, long pixelStep, int tiles, long to) {
        for (int i = 0; i < 2 * tiles; i++) {
            long a = from + (i & -2) * pixelStep + 4L * LANES * (i & 1);
            long target = to + 4L * LANES * i;
            FloatVector a0 = load(a, 0),
                    b0 = load(a + pixelStep, 0),
                    a1 = load(a + rowStep, 0),
                    b1 = load(a + rowStep + pixelStep, 0);
            storeGradients(target, 0, a0, b0);
            storeGradients(target, 4, a0.add(a1), b0.add(b1));
            storeGradients(target, 8, a0.sub(a1), b0.sub(b1));
            storeGradients(target, 12, a1, b1);
        }
    }

    @Inline
    private static void storeGradients(long to, int product, FloatVector first, FloatVector second) {
        store(to, product * GRADIENT_STRIDE, first);
        store(to, (product + 1) * GRADIENT_STRIDE, first.add(second));
        store(to, (product + 2) * GRADIENT_STRIDE, first.sub(second));
        store(to, (product + 3) * GRADIENT_STRIDE, second);
    }

    @Override
    void unpackFilters(Matrix sums, long productStep, int firstChannel, int count, long staged) {
        transformFilterGradients(sums.row(firstChannel), sums.rowStep(), productStep, count, staged);
    }

    private static void transformFilterGradients(long from, long channelStep, long step, int count, long to) {
        for (int i = 0; i < 2 * count; i++) {
            long m = from + (i >> 1) * channelStep + 4L * LANES * (i & 1);
            long target = to + 9L * TERM_BYTES * (i >> 1) + 4L * LANES * (i & 1);
            FloatVector a1 = load(m + 4 * step, 0),
                    b1 = load(m + 5 * step, 0),
                    c1 = load(m + 6 * step, 0),
                    d1 = load(m + 7 * step, 0);
            FloatVector a2 = load(m + 8 * step, 0),
                    b2 = load(m + 9 * step, 0),
                    c2 = load(m + 10 * step, 0),
                    d2 = load(m + 11 * step, 0);
            storeFilterGradients(target, 3, half(a1.sub(a2)), half(b1.sub(b2)), half(c1.sub(c2)), half(d1.sub(d2)));
            FloatVector a = half(a1.add(a2)), b = half(b1.add(b2)), c = half(c1.add(c2)), d = half(d1.add(d2));
            storeFilterGradients(
                    target,
                    0,
                    a.add(load(m, 0)),
                    b.add(load(m + step, 0)),
                    c.add(load(m + 2 * step, 0)),
                    d.add(load(m + 3 * step, 0)));
            storeFilterGradients(
                    target,
                    6,
                    a.add(load(m + 12 * step, 0)),
                    b.add(load(m + 13 * step, 0)),
                    c.add(load(m + 14 * step, 0)),
                    d.add(load(m + 15 * step, 0)));
        }
    }

    @Inline
    private static void storeFilterGradients(
            long to, int tap, FloatVector m0, FloatVector m1, FloatVector m2, FloatVector m3) {
        FloatVector inner = half(m1.add(m2));
        store(to, tap * COLUMNS, inner.add(m0));
        store(to, (tap + 1) * COLUMNS, half(m1.sub(m2)));
        store(to, (tap + 2) * COLUMNS, inner.add(m3));
    }
}
