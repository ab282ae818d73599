package dev.mezzo.kernels.internal.panel;

import static dev.mezzo.kernels.internal.matmul.FewRows.WIDTH;
import static dev.mezzo.kernels.internal.matmul.MicroKernel.A_STRIDE;
import static dev.mezzo.kernels.internal.matmul.MicroKernel.COLUMNS;
import static dev.mezzo.kernels.internal.matmul.MicroKernel.DEPTH;
import static dev.mezzo.kernels.internal.matmul.MicroKernel.ROWS;

import dev.mezzo.kernels.internal.matmul.FewRows;
import dev.mezzo.kernels.internal.matmul.Gemm;
import dev.mezzo.kernels.internal.matmul.GemmPacking;
import dev.mezzo.kernels.internal.matmul.Matrix;
import dev.mezzo.kernels.internal.matmul.MicroKernel;
import dev.mezzo.kernels.internal.matmul.TallKernel;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Simd;
import dev.mezzo.kernels.internal.simd.Vectors;

/** Input rows as f32. Their number picks the kernel, and every kernel sums in the order of {@link Gemm}. */
final class FloatRows implements InputRows {
    /** With room for a word more, and off a power of two, so that strips share no cache sets. */
    private static final long STRIP_STEP = 4L * COLUMNS * (DEPTH + 9);

    private static final long A_STEP = 4L * A_STRIDE;

    private final int rows;
    private final long terms;
    private final long blockBytes;
    private final long packed;

    FloatRows(Matrix input, int rows, long terms, Workspace space) {
        this.rows = rows;
        this.terms = terms;
        int padded = rows > FewRows.MOST ? Simd.roundUp(rows, ROWS) : rows;
        this.blockBytes = padded * A_STEP;
        this.packed = space.take(Math.ceilDiv(terms, DEPTH) * blockBytes);
        for (long start = 0; start < terms; start += DEPTH) {
            int depth = (int) Math.min(DEPTH, terms - start);
            long block = blockAt(start);
            GemmPacking.packRows(input.from(0, start), rows, depth, block, A_STRIDE, space);
            Vectors.fill(block + rows * A_STEP, 0, (padded - rows) * A_STRIDE);
            for (int row = 0; row < rows && depth % 2 == 1; row++) {
                Raw.setFloat(block + row * A_STEP, depth, 0);
            }
        }
        if (rows > FewRows.MOST) {
            Gemm.primeFor(rows * terms * WIDTH);
        }
    }

    private long blockAt(long start) {
        return packed + start / DEPTH * blockBytes;
    }

    @Override
    public void multiply(PanelWeight weight, long panel, long addend, long sums, long step, Workspace space) {
        multiply(weight, panel, 0, terms, addend, sums, step, space);
    }

    @Override
    public void multiplyRow(
            PanelWeight weight, long panel, int stride, int panels, long addend, long sums, Workspace space) {
        long mark = space.mark();
        long step = (long) stride * PanelWeight.ROW_BYTES;
        for (long start = 0; start < terms; start += DEPTH) {
            Vectors.fill(space.staging, 0, panels * WIDTH);
            weight.addRowProducts(
                    blockAt(start),
                    panel,
                    stride,
                    panels,
                    start,
                    (int) Math.min(DEPTH, terms - start),
                    space.staging,
                    space);
            FewRows.addRows(space.staging, start == 0 ? addend : sums, step, sums, step, panels);
            space.rewind(mark);
        }
    }

    /** The same for the terms from {@code first}, which starts a block, up to {@code end}. */
    void multiply(
            PanelWeight weight, long panel, long first, long end, long addend, long sums, long step, Workspace space) {
        long mark = space.mark();
        for (long start = first; start < end; start += DEPTH) {
            int depth = (int) Math.min(DEPTH, end - start);

            long from = start == first ? addend : sums;
            long fromStep = start == first ? 0 : step;
            if (rows <= FewRows.MOST) {
                FewRows.addRows(sumFew(weight, panel, start, depth, space), from, fromStep, sums, step, rows);
            } else {
                multiplyMany(
                        blockAt(start),
                        weight.block(panel, start, depth, space),
                        depth,
                        from,
                        fromStep,
                        sums,
                        step,
                        space);
            }
            space.rewind(mark);
        }
    }

    /** Returns the address of a block's sums. */
    private long sumFew(PanelWeight weight, long panel, long start, int depth, Workspace space) {
        long sums = space.floats((long) rows * WIDTH);
        long mark = space.mark();
        Vectors.fill(sums, 0, rows * WIDTH);
        for (int first = 0; first < depth; first += FewRows.CHUNK) {
            int count = Math.min(FewRows.CHUNK, depth - first);
            PanelWeight.Block chunk = weight.block(panel, start + first, count, space);
            FewRows.addProducts(
                    blockAt(start) + 4L * first,
                    rows,
                    chunk.floats(),
                    PanelWeight.ROW_BYTES,
                    count,
                    chunk.next(),
                    chunk.bytes(),
                    sums);
            space.rewind(mark);
        }
        return sums;
    }

    private void multiplyMany(
            long a,
            PanelWeight.Block block,
            int depth,
            long addend,
            long addendStep,
            long sums,
            long step,
            Workspace space) {
        long strips = space.take(WIDTH / COLUMNS * STRIP_STEP);
        long zeros = space.floats(WIDTH);
        long last = space.floats(ROWS * WIDTH);
        block.writeStrips(strips, STRIP_STEP);
        for (int row = 0; row < rows; ) {
            int height =
                    TallKernel.SERVES && rows - row >= TallKernel.ROWS ? TallKernel.ROWS : Math.min(ROWS, rows - row);
            long left = a + row * A_STEP;
            long from = addend + row * addendStep;
            long to = sums + row * step;
            for (long strip = strips, offset = 0;
                    offset < PanelWeight.ROW_BYTES;
                    strip += STRIP_STEP, offset += 4L * COLUMNS) {
                if (height > ROWS) {
                    TallKernel.multiply(
                            left, strip, depth, from + offset, addendStep, to + offset, step, space.staging);
                } else if (height == ROWS) {
                    MicroKernel.multiply(left, strip, depth, from + offset, addendStep, to + offset, step);
                } else {
                    // Adding -0 changes no sum.
                    Vectors.fill(zeros, -0f, COLUMNS);
                    MicroKernel.multiply(left, strip, depth, zeros, 0, last + offset, PanelWeight.ROW_BYTES);
                }
            }
            if (height < ROWS) {
                FewRows.addRows(last, from, addendStep, to, step, height);
            }
            row += height;
        }
    }
}
