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
            deal(row, to + 4L * COLUMNS * p, step, panels);
        }
        space.rewind(mark);
    }

    /** Hands each panel its piece of one row. */
    private static void deal(long row, long to, long step, int panels) {
        for (int panel = 0; panel < panels; panel++) {
            store(to + panel * step, 0, load(row, panel * COLUMNS));
            store(to + panel * step, LANES, load(row + 4L * LANES, panel * COLUMNS));
        }
    }

    /** Writes a block in row-major order. {@code stride} floats per row leave room for whole vectors. */
    static void packRows(Matrix source, int rows, int columns, long to, int stride, Workspace space) {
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
