package dev.mezzo.kernels.internal.conv;

import static dev.mezzo.kernels.internal.conv.Lowering.PRODUCT_STRIDE;
import static dev.mezzo.kernels.internal.conv.Lowering.TERM_BYTES;
import static dev.mezzo.kernels.internal.matmul.MicroKernel.COLUMNS;
import static dev.mezzo.kernels.internal.matmul.MicroKernel.DEPTH;
import static dev.mezzo.kernels.internal.simd.Domain.FLOAT;

import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.matmul.Matrix;
import dev.mezzo.kernels.internal.matmul.Strips;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Simd;
import dev.mezzo.kernels.internal.simd.Vectors;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/** One thread's share of the products that give images: a convolution's result, or the gradient of its input. */
final class ImageProducts {
    /** The most filters whose sums are kept at once. */
    private static final int WIDEST = 512;

    private final FilterPanels filters;
    private final Lowering lowering;
    private final Operand target;
    private final @Nullable Operand bias;
    private final int outputs;
    private final Workspace space;
    private final PaddedPixels pixels;
    private final long packed;
    private final long sums;
    private final long productStep;
    private final Matrix zeros;
    private final long biasTile;

    private ImageProducts(
            FilterPanels filters,
            int outputs,
            int width,
            int tiles,
            Operand source,
            @Nullable Operand bias,
            Operand target,
            Workspace space) {
        this.filters = filters;
        this.lowering = filters.lowering();
        this.outputs = outputs;
        this.bias = bias;
        this.target = target;
        this.space = space;
        this.packed = space.floats((long) lowering.products * PRODUCT_STRIDE);
        this.productStep = 4L * Strips.covered(tiles) * width | 64;
        this.sums = space.take(lowering.products * productStep);
        this.zeros = Matrix.floats(Matrix.zeros(1, width, space).address(), 0);
        this.biasTile = Matrix.zeros(1, width, space).address();
        this.pixels = lowering.window(source, lowering.stencil, space);
    }

    /** Writes the sums of filters in groups of {@code outputs}. Returns false if the lowering cannot be trusted with them. */
    static boolean run(FilterPanels filters, int outputs, Operand source, @Nullable Operand bias, Operand target) {
        Lowering lowering = filters.lowering();
        long tiles = lowering.tiles(source.size(0));
        long groups = target.size(3) / outputs;
        // Blocks are of equal size, and whole strips, so that the threads end together.
        int rows = Simd.roundUp((int) Math.ceilDiv(tiles, Math.ceilDiv(tiles, lowering.tilesAtOnce(outputs))), 4);
        long blocks = Math.ceilDiv(tiles, rows);
        int width = Convolution.filtersAtOnce(outputs, WIDEST, blocks);
        int pieces = Math.ceilDiv(outputs, width);
        long cost = groups * lowering.products * rows * width * (lowering.depth + 16L) / 16;
        if (Convolution.isWorthPriming(cost * blocks * pieces)) {
            Strips.prime(rows, false);
        }
        AtomicBoolean trusted = new AtomicBoolean(true);
        Workers.split(blocks * pieces, cost, (from, to, space) -> {
            ImageProducts products = new ImageProducts(filters, outputs, width, rows, source, bias, target, space);
            for (long item = from; item < to && trusted.get(); item++) {
                long first = item / pieces * rows;
                int count = (int) Math.min(rows, tiles - first);
                int output = (int) (item % pieces) * width;
                List<Lowering.Run> runs = lowering.runs(first, count);
                lowering.cover(products.pixels, runs);
                for (long group = 0; group < groups; group++) {
                    if (!products.multiply(runs, count, group, output, Math.min(width, outputs - output))) {
                        trusted.set(false);
                    }
                }
            }
        });
        return trusted.get();
    }

    private boolean multiply(List<Lowering.Run> runs, int rows, long group, int output, int count) {
        int panels = Math.ceilDiv(count, COLUMNS);
        long channel = group * outputs + output;
        if (bias != null) {
            bias.readInto(FLOAT, channel, count, biasTile, space);
            Vectors.fill(biasTile + 4L * count, 0, panels * COLUMNS - count);
        }
        long firstPanel = filters.panel(group * filters.panels() + output / COLUMNS);
        for (int term = 0; term == 0 || term < lowering.depth; term += DEPTH) {
            int terms = Math.min(DEPTH, lowering.depth - term);
            lowering.packTiles(pixels, runs, group * lowering.channels, term, terms, packed);
            for (int product = 0; product < lowering.products; product++) {
                long strips = packed + 4L * PRODUCT_STRIDE * product;
                Strips.pad(strips, rows, terms);
                Matrix own = Matrix.floats(sums + product * productStep, (long) panels * COLUMNS);
                Matrix addend =
                        term > 0 ? own : product == lowering.biasedProduct() ? Matrix.floats(biasTile, 0) : zeros;
                Strips.multiply(
                        strips,
                        false,
                        rows,
                        terms,
                        firstPanel + product * filters.productStep() + (long) term * TERM_BYTES,
                        filters.panelStep(),
                        panels,
                        addend,
                        own,
                        space);
            }
        }
        return lowering.write(
                Matrix.floats(sums, (long) panels * COLUMNS), productStep, runs, count, target, channel, space);
    }
}
