package dev.mezzo.kernels.internal.cast;

import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.VECTOR_BYTES;
import static dev.mezzo.kernels.internal.simd.Simd.loadBits;
import static dev.mezzo.kernels.internal.simd.Simd.storeBits;
import static jdk.incubator.vector.VectorOperators.LSHL;
import static jdk.incubator.vector.VectorOperators.LSHR;

import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Runs;
import dev.mezzo.kernels.internal.simd.Simd;
import dev.mezzo.kernels.internal.simd.Transpose;
import jdk.incubator.vector.IntVector;

/** Rows of elements in memory, by the address of the first. The steps are in bytes, and the sizes travel beside it. */
public record Rectangle(long address, long rowStep, long columnStep) {
    /** The side of the blocks in which a transposition stays inside the L1 cache. */
    private static final int BLOCK = 64;

    /** A side below this is not worth a loop of its own. */
    private static final int SHORT = 8;

    /** Returns contiguous rows without gaps. */
    public static Rectangle packed(long address, int columns, int width) {
        return new Rectangle(address, (long) columns * width, width);
    }

    /** Copies the bits of elements that are {@code width} bytes wide, in whatever order is quickest. */
    public void copyTo(Rectangle to, int rows, int columns, int width, Workspace space) {
        // The rest takes plain numbers, so that C2 need not allocate a rectangle.
        copy(address, rowStep, columnStep, to.address, to.rowStep, to.columnStep, rows, columns, width, space);
    }

    @SuppressWarnings("ArgumentSelectionDefectChecker") // Transposing swaps the sizes and the steps.
    private static void copy(
            long from,
            long fromRow,
            long fromColumn,
            long to,
            long toRow,
            long toColumn,
            int rows,
            int columns,
            int width,
            Workspace space) {
        if (rows > 1 && (columns == 1 || (toRow == width && toColumn != width))) {
            copy(from, fromColumn, fromRow, to, toColumn, toRow, columns, rows, width, space);
        } else if (toColumn == width && fromColumn == width) {
            Runs.copy(from, fromRow, to, toRow, rows, columns * width);
        } else if (toColumn == width && fromColumn == 0) {
            Runs.repeat(from, fromRow, width, to, toRow, rows, columns * width);
        } else if (toColumn == width && fromRow == width && width <= 4 && Math.min(rows, columns) >= SHORT) {
            for (long row = 0; row < rows; row += BLOCK) {
                for (long column = 0; column < columns; column += 8 * BLOCK) {
                    transpose(
                            from + row * fromRow + column * fromColumn,
                            fromColumn,
                            (int) Math.min(8 * BLOCK, columns - column),
                            (int) Math.min(BLOCK, rows - row),
                            to + row * toRow + column * toColumn,
                            toRow,
                            width,
                            space);
                }
            }
        } else if (columns < SHORT && rows > columns) {
            copyRowByRow(from, fromColumn, fromRow, to, toColumn, toRow, columns, rows, width);
        } else {
            copyRowByRow(from, fromRow, fromColumn, to, toRow, toColumn, rows, columns, width);
        }
    }

    private static void copyRowByRow(
            long from,
            long fromRow,
            long fromColumn,
            long to,
            long toRow,
            long toColumn,
            int rows,
            int columns,
            int width) {
        // Where each element has a cache line to itself, the next row finds those lines again if they are few.
        int piece = rows > 1 && Math.max(fromColumn, toColumn) >= 64 ? BLOCK : columns;
        for (int column = 0; column < columns; column += piece) {
            for (int row = 0; row < rows; row++) {
                Runs.spaced(
                        from + row * fromRow + column * fromColumn,
                        fromColumn,
                        to + row * toRow + column * toColumn,
                        toColumn,
                        width,
                        Math.min(piece, columns - column));
            }
        }
    }

    /**
     * Transposes contiguous rows. Narrow elements of two rows are first paired into elements of twice the width, the
     * even columns apart from the odd ones, which halves what is left to move.
     */
    private static void transpose(
            long from, long fromStep, int rows, int columns, long to, long toStep, int width, Workspace space) {
        if (width == 4) {
            Transpose.floats(from, fromStep, rows, columns, to, toStep);
            return;
        }
        long mark = space.mark();
        int step = Simd.roundUp(columns * width + 1, VECTOR_BYTES);
        long even = space.take((long) step * rows);
        long odd = even + (long) step * (rows / 2);
        pair(from, fromStep, rows / 2, Math.ceilDiv(columns * width, 4), width, even, odd, step);
        transpose(even, step, rows / 2, (columns + 1) / 2, to, 2 * toStep, 2 * width, space);
        transpose(odd, step, rows / 2, columns / 2, to + toStep, 2 * toStep, 2 * width, space);
        if (rows % 2 == 1) {
            Runs.spaced(from + (rows - 1) * fromStep, width, to + (long) (rows - 1) * width, toStep, width, columns);
        }
        space.rewind(mark);
    }

    private static void pair(long from, long fromStep, int pairs, int ints, int width, long even, long odd, long step) {
        int lower = width == 2 ? 0x0000FFFF : 0x00FF00FF;
        int shift = 8 * width;
        for (int pair = 0, i = 0; pair < pairs; ) {
            IntVector first = loadBits(from + 2 * fromStep * pair, i);
            IntVector second = loadBits(from + 2 * fromStep * pair + fromStep, i);
            storeBits(
                    even + step * pair, i, first.and(lower).or(second.and(lower).lanewise(LSHL, shift)));
            storeBits(
                    odd + step * pair, i, first.lanewise(LSHR, shift).and(lower).or(second.and(~lower)));
            i += LANES;
            if (i >= ints) {
                i = 0;
                pair++;
            }
        }
    }
}
