package dev.mezzo.kernels.internal;

/** Transposes blocks of f32 that are in cache. */
final class Transpose {
    private static final long LOW_HALF = 0xFFFFFFFFL;

    private Transpose() {}

    /** Writes exactly the transpose of {@code rows} by {@code columns} floats. The steps are in bytes. */
    static void floats(long from, long fromStep, int rows, int columns, long to, long toStep) {
        int evenRows = rows & -2;
        int evenColumns = columns & -2;
        for (int row = 0; row < evenRows; row += 2) {
            pairs(from + row * fromStep, fromStep, evenColumns / 2, to + 4L * row, toStep);
        }
        if (evenRows < rows) {
            Raw.copy(from + evenRows * fromStep, 4, to + 4L * evenRows, toStep, 4, columns);
        }
        if (evenColumns < columns) {
            Raw.copy(from + 4L * evenColumns, fromStep, to + evenColumns * toStep, 4, 4, evenRows);
        }
    }

    /** Moves two rows as 2 by 2 blocks, each held in a pair of longs. */
    private static void pairs(long from, long fromStep, int blocks, long to, long toStep) {
        for (int i = 0; i < blocks; i++) {
            long upper = Raw.getLong(from, i);
            long lower = Raw.getLong(from + fromStep, i);
            long target = to + 2 * toStep * i;
            Raw.setLong(target, 0, (upper & LOW_HALF) | (lower << 32));
            Raw.setLong(target + toStep, 0, (upper >>> 32) | (lower & ~LOW_HALF));
        }
    }
}
