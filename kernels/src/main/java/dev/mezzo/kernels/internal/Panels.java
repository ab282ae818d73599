package dev.mezzo.kernels.internal;

import static dev.mezzo.kernels.internal.MicroKernel.COLUMNS;
import static dev.mezzo.kernels.internal.Simd.LANES;
import static dev.mezzo.kernels.internal.Simd.load;
import static dev.mezzo.kernels.internal.Simd.store;

/** Packs blocks of a matrix as f32 in the order that the micro-kernel reads, converting and transposing on the way. */
final class Panels {
    /** The columns that are staged together on their way through a transposition. */
    private static final int BAND = 16;

    private Panels() {}

    /** Returns the bytes from one panel of B to the next, padded so that panels share no cache sets. */
    static long panelStep(int depth) {
        return 4L * COLUMNS * (depth + 1);
    }

    /** Packs B as panels of {@code COLUMNS} columns, filling up the last with zeros. */
    static void packColumns(Matrix b, int depth, int columns, long to, Workspace space) {
        int panels = Math.ceilDiv(columns, COLUMNS);
        long step = panelStep(depth);
        if (b.isColumnMajor()) {
            for (int panel = 0; panel < panels; panel++) {
                int count = Math.min(COLUMNS, columns - panel * COLUMNS);
                if (count < COLUMNS) {
                    Vectors.fill(to + panel * step, 0, depth * COLUMNS);
                }
                packRows(b.from(0, (long) panel * COLUMNS), depth, count, to + panel * step, COLUMNS, space);
            }
            return;
        }
        if (b.isPlainFloats() && columns % COLUMNS == 0) {
            deal(b.address(), b.rowStep(), depth, to, step, panels);
            return;
        }
        long mark = space.mark();
        long tile = space.floats(columns + 2L * COLUMNS);
        for (int p = 0; p < depth; p++) {
            long row = tile;
            if (columns % COLUMNS == 0) {
                row = b.read(p, columns, tile, space);
            } else {
                b.readInto(p, columns, tile, space);
                Vectors.fill(tile + 4L * columns, 0, COLUMNS);
            }
            deal(row, 0, 1, to + 4L * COLUMNS * p, step, panels);
        }
        space.rewind(mark);
    }

    /** Hands each panel its piece of each row. One flat loop serves narrow blocks as well as wide ones. */
    private static void deal(long from, long rowStep, int rows, long to, long step, int panels) {
        for (int row = 0, panel = 0; row < rows; ) {
            long source = from + row * rowStep + 4L * COLUMNS * panel;
            long target = to + panel * step + 4L * COLUMNS * row;
            store(target, 0, load(source, 0));
            store(target, LANES, load(source, LANES));
            if (++panel == panels) {
                panel = 0;
                row++;
            }
        }
    }

    /** Copies whole vectors of each row. */
    private static void copyRows(long from, long fromStep, int rows, int columns, long to, long toStep) {
        for (int row = 0; row < rows; row++) {
            for (int i = 0; i < columns; i += LANES) {
                store(to + row * toStep, i, load(from + row * fromStep, i));
            }
        }
    }

    /** Writes a block in row-major order. {@code stride} floats per row leave room for whole vectors. */
    static void packRows(Matrix source, int rows, int columns, long to, int stride, Workspace space) {
        if (source.isPlainFloats()) {
            copyRows(source.address(), source.rowStep(), rows, columns, to, 4L * stride);
            return;
        }
        if (!source.isColumnMajor()) {
            for (int row = 0; row < rows; row++) {
                source.readInto(row, columns, to + 4L * stride * row, space);
            }
            return;
        }
        Matrix transposed = source.transposed();
        if (transposed.isPlainFloats()) {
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
            for (int i = 0; i < count; i++) {
                transposed.readInto(first + i, rows, staged + 4L * stagedStride * i, space);
            }
            Transpose.floats(staged, 4L * stagedStride, count, rows, to + 4L * first, 4L * stride);
        }
        space.rewind(mark);
    }
}
