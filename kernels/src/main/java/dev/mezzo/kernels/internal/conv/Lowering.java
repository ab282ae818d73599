package dev.mezzo.kernels.internal.conv;

import static dev.mezzo.kernels.internal.matmul.MicroKernel.A_STRIDE;
import static dev.mezzo.kernels.internal.matmul.MicroKernel.COLUMNS;

import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.matmul.Matrix;
import dev.mezzo.kernels.internal.parallel.Workspace;
import java.util.ArrayList;
import java.util.List;

/**
 * A way to write a stencil's sums as matrix products. Each product has a row for each tile of the target, a column for
 * each filter, and {@link #depth} terms. Tiles are squares, counted through the whole batch.
 */
abstract sealed class Lowering permits Direct, Winograd {
    /** The most tiles that are packed at once. It fixes the order in which a filter's gradient is summed. */
    static final int BLOCK = 96;

    /** The floats from one product's packed tiles to the next one's; off a power of two, as the rows are. */
    static final int PRODUCT_STRIDE = (BLOCK + 1) * A_STRIDE;

    /** The bytes of one term of a panel. */
    static final int TERM_BYTES = 4 * COLUMNS;

    /** The bytes of one product's panel of gradients, whose terms are tiles. */
    static final int GRADIENT_BYTES = (BLOCK + 1) * TERM_BYTES;

    final Stencil stencil;

    /** The channels that one filter reads. */
    final int channels;

    final int products;
    final int depth;

    private final int side;
    private final int rows;
    private final int columns;

    Lowering(Stencil stencil, int channels, int side, int products, int depth) {
        this.stencil = stencil;
        this.channels = channels;
        this.side = side;
        this.products = products;
        this.depth = depth;
        this.rows = Math.ceilDiv(stencil.down().count(), side);
        this.columns = Math.ceilDiv(stencil.across().count(), side);
    }

    /** Neighbouring tiles of one row, by their first pixel, and by their {@code index} in a block. */
    record Run(long image, int y, int x, int index, int count) {}

    final long tiles(long batch) {
        return batch * rows * columns;
    }

    final List<Run> runs(long first, int count) {
        List<Run> runs = new ArrayList<>(count / columns + 2);
        long image = first / columns / rows;
        int row = (int) (first / columns % rows);
        for (int index = 0, column = (int) (first % columns); index < count; column = 0) {
            int length = Math.min(columns - column, count - index);
            runs.add(new Run(image, side * row, side * column, index, length));
            index += length;
            if (++row == rows) {
                row = 0;
                image++;
            }
        }
        return runs;
    }

    final PaddedPixels window(Operand images, Stencil reading, Workspace space) {
        return new PaddedPixels(images, reading.filledUp(side, side), 0, space);
    }

    final void cover(PaddedPixels pixels, List<Run> runs) {
        Run first = runs.getFirst();
        Run last = runs.getLast();
        pixels.cover(
                pixels.pixel(first.image, first.y, first.x),
                pixels.pixel(last.image, last.y + side - 1, last.x + side * last.count - 1));
    }

    static long address(PaddedPixels pixels, Run run, long channel) {
        return pixels.address(pixels.pixel(run.image, run.y, run.x)) + 4 * channel;
    }

    /** Returns how many tiles are best multiplied at once by so many filters. */
    abstract int tilesAtOnce(int outputs);

    /** Returns the product whose sums reach every pixel of a tile unchanged, and so can take the bias. */
    abstract int biasedProduct();

    /** Writes some terms of each tile as a row of a strip, for each product. The filters read from {@code channel} on. */
    abstract void packTiles(PaddedPixels pixels, List<Run> runs, long channel, int firstTerm, int terms, long to);

    /** Moves some channels of a panel of filters, staged as [channel, tap, filter], to their terms in each product. */
    abstract void packFilters(long staged, int taps, int firstChannel, int count, long to, long productStep);

    /** The reverse of {@link #packFilters} for gradients, whose sums have a row for each term. */
    abstract void unpackFilters(Matrix sums, long productStep, int firstChannel, int count, long staged);

    /** Writes the results of some filters. Returns false if this method cannot be trusted with such values. */
    abstract boolean write(
            Matrix sums, long productStep, List<Run> runs, int outputs, Operand target, long channel, Workspace space);

    /** Writes the gradients of the tiles' sums for one panel of filters, with a term for each tile, for each product. */
    abstract void packGradients(PaddedPixels gradients, Run run, long channel, long to);
}
