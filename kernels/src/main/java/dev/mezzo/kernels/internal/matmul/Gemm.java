package dev.mezzo.kernels.internal.matmul;

import static dev.mezzo.kernels.internal.matmul.MicroKernel.A_STRIDE;
import static dev.mezzo.kernels.internal.matmul.MicroKernel.COLUMNS;
import static dev.mezzo.kernels.internal.matmul.MicroKernel.DEPTH;
import static dev.mezzo.kernels.internal.matmul.MicroKernel.ROWS;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.internal.cast.LoadConversion;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Simd;
import dev.mezzo.kernels.internal.simd.Vectors;
import org.jspecify.annotations.Nullable;

/**
 * One thread's matrix product in f32. A packed block of B stays in the L2 cache while strips of A pass through L1.
 * An element's terms are summed in order, in blocks of one length, so terms of zero at the end change no bit.
 */
public final class Gemm {
    /** The most columns of B that are packed at once. */
    public static final int WIDTH = 384;

    /** The rows of a transposed A that are packed at once: fewer would waste most of each cache line. */
    private static final int TRANSPOSED_ROWS = 16 * ROWS;

    /** A product of so many terms is a sign of more to come. */
    private static final long WORTH_PRIMING = 1 << 21;

    /** The rows of most strips. */
    private static final int HEIGHT = TallKernel.SERVES ? TallKernel.ROWS : ROWS;

    private final Workspace space;
    private final Matrix c;
    private final int rows;
    private final int columns;
    private final int paddedColumns;

    /** The rows before this one are summed in C itself, and the others in {@link #sums}. */
    private final int directRows;

    /** Set if C is stored as f32 but holds values of a half dtype. */
    private final @Nullable LoadConversion rounding;

    private final Matrix addend;
    private final Matrix sums;
    private final long packedA;
    private final long packedB;

    private Gemm(Matrix c, @Nullable Matrix addend, int rows, int columns, long inner, Workspace space) {
        this.space = space;
        this.c = c;
        this.rows = rows;
        this.columns = columns;
        this.paddedColumns = Simd.roundUp(columns, COLUMNS);
        this.directRows = c.stored() == DType.F32 && columns == paddedColumns ? rows - rows % ROWS : 0;
        this.rounding = c.stored() == c.dtype() ? null : c.reading();
        this.packedA = space.floats((long) TRANSPOSED_ROWS * A_STRIDE);
        this.packedB = space.take(paddedColumns / COLUMNS * GemmPacking.panelStep((int) Math.min(inner, DEPTH)));
        long sumRows = inner <= DEPTH ? HEIGHT : Simd.roundUp(rows - directRows, ROWS);
        this.sums = Matrix.floats(space.floats(sumRows * paddedColumns), paddedColumns);
        this.addend = addend == null ? Matrix.floats(space.floats(paddedColumns), 0) : addend;
        if (addend == null) {
            Vectors.fill(this.addend.address(), 0, paddedColumns);
        }
    }

    /**
     * Writes {@code a b + addend} to {@code c}, whose rows are contiguous. The inner size is at least 1. The addend is
     * f32, may be {@code c} or one repeated row, and is readable up to whole blocks of the micro-kernel.
     */
    static void multiply(
            Matrix a, Matrix b, @Nullable Matrix addend, Matrix c, int rows, int columns, long inner, Workspace space) {
        primeFor(inner * rows * columns);
        for (int column = 0; column < columns; column += WIDTH) {
            long mark = space.mark();
            Matrix added = addend == null ? null : addend.from(0, column);
            new Gemm(c.from(0, column), added, rows, Math.min(WIDTH, columns - column), inner, space)
                    .run(a, b.from(0, column), inner);
            space.rewind(mark);
        }
    }

    /** Has the innermost loops compiled before a product of so many terms, if that is worth waiting for. */
    public static void primeFor(long terms) {
        if (terms >= WORTH_PRIMING) {
            if (TallKernel.SERVES) {
                TallKernel.PRIMER.prime();
            }
            MicroKernel.PRIMER.prime();
        }
    }

    private void run(Matrix a, Matrix b, long inner) {
        int group = a.isColumnMajor() ? TRANSPOSED_ROWS : HEIGHT;
        for (long start = 0; start < inner; start += DEPTH) {
            int depth = (int) Math.min(DEPTH, inner - start);
            GemmPacking.packColumns(b.from(start, 0), depth, columns, packedB, space);
            for (int first = 0; first < rows; first += group) {
                int count = Math.min(group, rows - first);
                GemmPacking.packRows(a.from(first, start), count, depth, packedA, A_STRIDE, space);
                padStrips(count, depth);
                for (int row = 0; row < count; ) {
                    boolean straddles = first + row + ROWS == directRows;
                    int height = count - row > ROWS && !straddles ? HEIGHT : ROWS;
                    strip(
                            packedA + 4L * A_STRIDE * row,
                            first + row,
                            height,
                            depth,
                            start == 0,
                            start + depth == inner);
                    row += height;
                }
            }
        }
    }

    /** Fills up the packed rows of A with zeros, to whole strips and an even depth. */
    private void padStrips(int count, int depth) {
        for (int row = count; row % ROWS != 0; row++) {
            Vectors.fill(packedA + 4L * A_STRIDE * row, 0, depth);
        }
        for (int row = 0; row < count && depth % 2 == 1; row++) {
            Raw.setFloat(packedA, A_STRIDE * row + depth, 0);
        }
    }

    /** Multiplies one packed strip of A by the whole packed block of B. */
    private void strip(long strip, int row, int height, int depth, boolean isFirst, boolean isLast) {
        boolean direct = row < directRows;
        long to = direct ? c.row(row) : sums.row(isFirst && isLast ? 0 : row - directRows);
        long toStep = direct ? c.rowStep() : sums.rowStep();
        long from = isFirst ? addend.row(row) : to;
        long fromStep = isFirst ? addend.rowStep() : toStep;
        long panel = packedB;

        for (long offset = 0; offset < 4L * paddedColumns; offset += 4L * COLUMNS) {
            if (height == ROWS) {
                MicroKernel.multiply(strip, panel, depth, from + offset, fromStep, to + offset, toStep);
            } else {
                TallKernel.multiply(strip, panel, depth, from + offset, fromStep, to + offset, toStep, space.staging);
            }
            panel += GemmPacking.panelStep(depth);
        }
        if (isLast && rounding != null) {
            LoadConversion.copyRows(rounding, to, toStep, height, columns, to, toStep);
        }
        if (isLast && !direct) {
            int count = Math.min(height, rows - row);
            int together = columns == paddedColumns && c.hasNoGaps(columns) ? count : 1;
            for (int i = 0; i < count; i += together) {
                c.write(row + i, together * columns, to + i * toStep, space);
            }
        }
    }
}
