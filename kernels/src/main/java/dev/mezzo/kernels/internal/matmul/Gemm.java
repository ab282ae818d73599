package dev.mezzo.kernels.internal.matmul;

import static dev.mezzo.kernels.internal.matmul.MicroKernel.A_STRIDE;
import static dev.mezzo.kernels.internal.matmul.MicroKernel.COLUMNS;
import static dev.mezzo.kernels.internal.matmul.MicroKernel.DEPTH;
import static dev.mezzo.kernels.internal.matmul.MicroKernel.ROWS;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.internal.cast.LoadConversion;
import dev.mezzo.kernels.internal.parallel.Workspace;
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

    private static final int ACROSS_DEPTH = 128;

    private final Workspace space;
    private final Matrix c;
    private final int rows;
    private final int columns;
    private final int paddedColumns;

    /** Whether C's rows can take whole blocks of the micro-kernel. A strip that reaches past the last never does. */
    private final boolean direct;

    /** Set if C is stored as f32 but holds values of a half dtype. */
    private final @Nullable LoadConversion rounding;

    private final Matrix addend;
    private final Matrix sums;
    private final long packedA;

    private Gemm(Matrix c, @Nullable Matrix addend, int rows, int columns, long inner, Workspace space) {
        this.space = space;
        this.c = c;
        this.rows = rows;
        this.columns = columns;
        this.paddedColumns = Simd.roundUp(columns, COLUMNS);
        this.direct = c.stored() == DType.F32 && columns == paddedColumns;
        this.rounding = c.stored() == c.dtype() ? null : c.reading();
        this.packedA = space.floats((long) (TRANSPOSED_ROWS + ROWS) * A_STRIDE);
        long sumRows = inner <= DEPTH || direct ? TallKernel.ROWS : Strips.covered(rows);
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
        multiply(a, b, null, addend, c, rows, columns, inner, space);
    }

    /** The same, where B may have been packed already. */
    static void multiply(
            Matrix a,
            Matrix b,
            @Nullable PackedFactor packed,
            @Nullable Matrix addend,
            Matrix c,
            int rows,
            int columns,
            long inner,
            Workspace space) {
        if (inner * rows * columns >= WORTH_PRIMING) {
            Strips.prime(rows, readsAcross(a, (int) Math.min(inner, DEPTH)));
        }
        for (int column = 0; column < columns; column += WIDTH) {
            long mark = space.mark();
            int count = Math.min(WIDTH, columns - column);
            Gemm gemm = new Gemm(
                    c.from(0, column), addend == null ? null : addend.from(0, column), rows, count, inner, space);
            long step = packed == null ? GemmPacking.panelStep((int) Math.min(inner, DEPTH)) : packed.panelStep();
            long own = packed == null ? space.take(Math.ceilDiv(count, COLUMNS) * step) : 0;
            for (long start = 0; start < inner; start += DEPTH) {
                int depth = (int) Math.min(DEPTH, inner - start);
                if (packed == null) {
                    GemmPacking.packColumns(b.from(start, column), depth, count, own, step, space);
                }
                gemm.run(
                        a.from(0, start),
                        new Block(
                                packed == null ? own : packed.panel(start, column),
                                step,
                                depth,
                                start == 0,
                                start + depth == inner));
            }
            space.rewind(mark);
        }
    }

    /** Has the innermost loops compiled before a product of so many terms, if that is worth waiting for. */
    public static void primeFor(long terms) {
        if (terms >= WORTH_PRIMING) {
            Strips.prime(ROWS, false);
        }
    }

    /** The packed panels of some terms of B. */
    private record Block(long panels, long panelStep, int depth, boolean isFirst, boolean isLast) {}

    /**
     * Tells whether the micro-kernel can read a transposed A where it lies. A strip then takes a cache line for each
     * term, so those must be few, and fall into different sets.
     */
    private static boolean readsAcross(Matrix a, int depth) {
        return a.isColumnMajor()
                && a.transposed().reading() == LoadConversion.F32
                && depth <= ACROSS_DEPTH
                && depth % 2 == 0
                && a.columnStep() % 256 != 0;
    }

    private void run(Matrix a, Block b) {
        boolean across = readsAcross(a, b.depth);
        for (int row = 0; row < rows && across; row += Strips.height(rows - row, false)) {
            strip(a.row(row), a.columnStep(), row, Strips.height(rows - row, false), b);
        }
        int packedFrom = 0;
        int packedTo = 0;
        for (int row = 0; row < rows && !across; ) {
            int height = Strips.height(rows - row, true);
            if (row + height > packedTo) {
                int count = Math.min(a.isColumnMajor() ? TRANSPOSED_ROWS : height, rows - row);
                GemmPacking.packRows(a.from(row, 0), count, b.depth, packedA, A_STRIDE, space);
                Strips.pad(packedA, count, b.depth);
                packedFrom = row;
                packedTo = row + Strips.covered(count);
            }
            strip(packedA + 4L * A_STRIDE * (row - packedFrom), 0, row, height, b);
            row += height;
        }
    }

    /** Multiplies one packed strip of A by the whole packed block of B. */
    private void strip(long strip, long termStep, int row, int height, Block b) {
        boolean inPlace = direct && row + height <= rows;
        long to = inPlace ? c.row(row) : sums.row(direct || (b.isFirst && b.isLast) ? 0 : row);
        long toStep = inPlace ? c.rowStep() : sums.rowStep();
        long from = b.isFirst ? addend.row(row) : to;
        long fromStep = b.isFirst ? addend.rowStep() : toStep;
        long panel = b.panels;
        for (long offset = 0; offset < 4L * paddedColumns; offset += 4L * COLUMNS, panel += b.panelStep) {
            Strips.multiply(
                    height, strip, termStep, panel, b.depth, from + offset, fromStep, to + offset, toStep, space);
        }
        if (b.isLast && rounding != null) {
            LoadConversion.copyRows(rounding, to, toStep, height, columns, to, toStep);
        }
        if (b.isLast && !inPlace) {
            int count = Math.min(height, rows - row);
            int together = columns == paddedColumns && c.hasNoGaps(columns) ? count : 1;
            for (int i = 0; i < count; i += together) {
                c.write(row + i, together * columns, to + i * toStep, space);
            }
        }
    }
}
