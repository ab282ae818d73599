package dev.mezzo.kernels.internal.conv;

import static dev.mezzo.kernels.internal.conv.Lowering.BLOCK;
import static dev.mezzo.kernels.internal.conv.Lowering.GRADIENT_BYTES;
import static dev.mezzo.kernels.internal.conv.Lowering.PRODUCT_STRIDE;
import static dev.mezzo.kernels.internal.conv.Lowering.TERM_BYTES;
import static dev.mezzo.kernels.internal.matmul.MicroKernel.A_STEP;
import static dev.mezzo.kernels.internal.matmul.MicroKernel.COLUMNS;
import static dev.mezzo.kernels.internal.matmul.MicroKernel.DEPTH;

import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.matmul.Matrix;
import dev.mezzo.kernels.internal.matmul.Strips;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Transpose;
import dev.mezzo.kernels.internal.simd.Vectors;
import java.util.List;

/**
 * One thread's share of the products that give the gradient of the filters. The tiles are packed as for the result, and
 * the micro-kernel reads them across, so nothing is transposed.
 */
final class FilterProducts {
    /** The most filters whose sums are kept at once. */
    private static final int WIDEST = 256;

    /** A share of fewer tiles would spend too much of its time on writing its sums. */
    private static final int LEAST_TILES = 4 * BLOCK;

    private final Lowering lowering;
    private final Workspace space;
    private final long packed;
    private final long packedGradients;
    private final long productStep;
    private final Matrix sums;
    private final Matrix zeros;
    private final PaddedPixels pixels;
    private final PaddedPixels gradients;

    private FilterProducts(Lowering lowering, int width, Operand images, Operand ofResult, Workspace space) {
        this.lowering = lowering;
        this.space = space;
        this.packed = space.floats((long) lowering.products * PRODUCT_STRIDE);
        this.packedGradients = space.take((long) width / COLUMNS * lowering.products * GRADIENT_BYTES);
        int rowLength = width | 16;
        this.productStep = 4L * (lowering.depth + 4) * rowLength | 64;
        this.sums = Matrix.floats(space.take(lowering.products * productStep), rowLength);
        this.zeros = Matrix.floats(Matrix.zeros(1, width, space).address(), 0);
        this.pixels = lowering.window(images, lowering.stencil, space);
        this.gradients = lowering.window(ofResult, lowering.stencil.overSums(), space);
    }

    /** Writes contiguous f32 [filters, channels, taps]. */
    static void run(Convolution plan, Lowering lowering, Operand images, Operand ofResult, Operand out) {
        long tiles = lowering.tiles(images.size(0));
        long blocks = Math.ceilDiv(tiles, BLOCK);
        PartialSums.write(tiles / LEAST_TILES, out, partial -> {
            long shares = partial.size(0);
            int width = Convolution.filtersAtOnce(plan.outputs(), WIDEST, shares * plan.groups());
            int pieces = Math.ceilDiv(plan.outputs(), width);
            long cost = tiles / shares * lowering.products * width * (lowering.depth + 16L) / 16;
            if (Convolution.isWorthPriming(cost * shares * plan.groups() * pieces)) {
                Strips.prime(lowering.depth, true);
            }
            Workers.split(shares * plan.groups() * pieces, cost, (from, to, space) -> {
                FilterProducts products = new FilterProducts(lowering, width, images, ofResult, space);
                for (long item = from; item < to; item++) {
                    long share = item / pieces / plan.groups();
                    long group = item / pieces % plan.groups();
                    int output = (int) (item % pieces) * width;
                    int count = Math.min(width, plan.outputs() - output);
                    long filter = group * plan.outputs() + output;
                    long first = blocks * share / shares * BLOCK;
                    long end = Math.min(blocks * (share + 1) / shares * BLOCK, tiles);
                    for (long tile = first; tile < end; tile += BLOCK) {
                        products.add(tile, (int) Math.min(BLOCK, end - tile), group, filter, count, tile == first);
                    }
                    products.write(count, partial.address(share * out.count() + filter * plan.weights()));
                }
            });
        });
    }

    private void add(long first, int tiles, long group, long filter, int count, boolean isFirst) {
        List<Lowering.Run> runs = lowering.runs(first, tiles);
        lowering.cover(pixels, runs);
        lowering.cover(gradients, runs);
        int panels = Math.ceilDiv(count, COLUMNS);
        long panelStep = (long) lowering.products * GRADIENT_BYTES;
        for (Lowering.Run run : runs) {
            for (long panel = 0; panel < panels; panel++) {
                lowering.packGradients(gradients, run, filter + panel * COLUMNS, packedGradients + panel * panelStep);
            }
        }
        // An odd number of tiles takes one more, of zeros.
        for (long part = 0; part < (long) panels * lowering.products && tiles % 2 == 1; part++) {
            Vectors.fill(packedGradients + part * GRADIENT_BYTES + (long) tiles * TERM_BYTES, 0, COLUMNS);
        }
        for (int term = 0; term < lowering.depth; term += DEPTH) {
            int terms = Math.min(DEPTH, lowering.depth - term);
            lowering.packTiles(pixels, runs, group * lowering.channels, term, terms, packed);
            for (int product = 0; product < lowering.products; product++) {
                long strips = packed + 4L * PRODUCT_STRIDE * product;
                Vectors.fill(strips + (long) tiles * A_STEP, 0, tiles % 2 * Strips.covered(terms));
                Matrix own = Matrix.floats(sums.row(term) + product * productStep, sums.rowStep() / 4);
                Strips.multiply(
                        strips,
                        true,
                        terms,
                        tiles,
                        packedGradients + (long) product * GRADIENT_BYTES,
                        panelStep,
                        panels,
                        isFirst ? zeros : own,
                        own,
                        space);
            }
        }
    }

    private void write(int count, long to) {
        long mark = space.mark();
        int taps = lowering.stencil.terms();
        int channels = lowering.channels;
        int together = FilterPanels.channelsAtOnce(taps, channels);
        long staged = space.take((long) together * taps * TERM_BYTES);
        long filterStep = 4L * channels * taps;
        for (int channel = 0; channel < channels; channel += together) {
            int taken = Math.min(together, channels - channel);
            for (int filter = 0; filter < count; filter += COLUMNS) {
                lowering.unpackFilters(sums.from(0, filter), productStep, channel, taken, staged);
                Transpose.floats(
                        staged,
                        TERM_BYTES,
                        taken * taps,
                        Math.min(COLUMNS, count - filter),
                        to + filter * filterStep + 4L * channel * taps,
                        filterStep);
            }
        }
        space.rewind(mark);
    }
}
