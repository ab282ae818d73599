package dev.mezzo.kernels.internal.matmul;

import static dev.mezzo.kernels.internal.matmul.MicroKernel.COLUMNS;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.load;
import static dev.mezzo.kernels.internal.simd.Simd.store;
import static jdk.incubator.vector.VectorOperators.GE;

import dev.mezzo.kernels.internal.cast.LoadConversion;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.PerConstant;
import dev.mezzo.kernels.internal.simd.Simd;
import dev.mezzo.kernels.internal.simd.Transpose;
import dev.mezzo.kernels.internal.simd.Vectors;
import jdk.incubator.vector.FloatVector;

/** Packs blocks of a matrix as f32 in the order that the micro-kernel reads, converting and transposing on the way. */
public final class GemmPacking {
    /** The columns that are staged together on their way through a transposition. */
    private static final int BAND = 16;

    /** C2 waits for hundreds of calls, and a few long ones would spend seconds in slow code. */
    private static final int PIECES_PER_CALL = 64;

    private GemmPacking() {}

    /** Returns the bytes from one panel of B to the next, with a spare row, so that panels share no cache sets. */
    static long panelStep(int depth) {
        return 4L * COLUMNS * (depth + 1);
    }

    /** Packs B as panels of {@code COLUMNS} columns, filled up with zeros to whole panels and an even depth. */
    static void packColumns(Matrix b, int depth, int columns, long to, long step, Workspace space) {
        int panels = Math.ceilDiv(columns, COLUMNS);

        LoadConversion reading = b.reading();
        int wholePanels = reading == null ? 0 : columns / COLUMNS;
        if (reading != null && wholePanels > 0) {
            int band = Math.ceilDiv(PIECES_PER_CALL, wholePanels);
            for (int row = 0; row < depth; row += band) {
                deal(reading, b, row, Math.min(band, depth - row), to + 4L * COLUMNS * row, step, wholePanels);
            }
        }
        for (int panel = wholePanels; panel < panels; panel++) {
            int count = Math.min(COLUMNS, columns - panel * COLUMNS);
            long target = to + panel * step;
            packRows(b.from(0, (long) panel * COLUMNS), depth, count, target, COLUMNS, space);
            if (count < COLUMNS) {
                clearColumns(target, depth, count);
            }
        }
        for (int panel = 0; panel < panels && depth % 2 == 1; panel++) {
            Vectors.fill(to + panel * step + 4L * COLUMNS * depth, 0, COLUMNS);
        }
    }

    /** Hands each panel its piece of each row. One flat loop serves narrow blocks as well as wide ones. */
    @PerConstant
    private static void deal(LoadConversion reading, Matrix b, int first, int rows, long to, long step, int panels) {
        long from = b.row(first);
        long rowStep = b.rowStep();
        long pieceStep = COLUMNS * b.columnStep();
        for (int row = 0, panel = 0; row < rows; ) {
            long source = from + row * rowStep + pieceStep * panel;
            long target = to + panel * step + 4L * COLUMNS * row;
            store(target, 0, LoadConversion.load(reading, source, 0));
            store(target, LANES, LoadConversion.load(reading, source, LANES));
            if (++panel == panels) {
                panel = 0;
                row++;
            }
        }
    }

    /** Zeroes a panel from a column on. What lay there could be subnormal, and slow the product down. */
    private static void clearColumns(long panel, int rows, int first) {
        FloatVector lanes = FloatVector.zero(Simd.FLOATS).addIndex(1);
        for (int i = 0; i < rows * COLUMNS; i += LANES) {
            store(panel, i, load(panel, i).blend(0f, lanes.compare(GE, (float) (first - i % COLUMNS))));
        }
    }

    /** Writes a block in row-major order. {@code stride} floats per row leave room for whole vectors. */
    public static void packRows(Matrix source, int rows, int columns, long to, int stride, Workspace space) {
        LoadConversion reading = source.reading();
        if (reading != null) {
            LoadConversion.copyRows(reading, source.address(), source.rowStep(), rows, columns, to, 4L * stride);
            return;
        }
        if (!source.isColumnMajor()) {
            for (int row = 0; row < rows; row++) {
                source.readInto(row, columns, to + 4L * stride * row, space);
            }
            return;
        }
        Matrix transposed = source.transposed();
        if (transposed.reading() == LoadConversion.F32) {
            Transpose.floats(
                    transposed.address(),
                    transposed.rowStep(),
                    /* rows= */ columns,
                    /* columns= */ rows,
                    to,
                    4L * stride);
            return;
        }
        int stagedStride = Simd.roundUp(rows, 16) + 16;
        long mark = space.mark();
        long staged = space.floats((long) BAND * stagedStride);
        for (int first = 0; first < columns; first += BAND) {
            int count = Math.min(BAND, columns - first);
            packRows(transposed.from(first, 0), count, rows, staged, stagedStride, space);
            Transpose.floats(staged, 4L * stagedStride, count, rows, to + 4L * first, 4L * stride);
        }
        space.rewind(mark);
    }
}
