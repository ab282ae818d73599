package dev.mezzo.kernels.internal.simd;

import static dev.mezzo.kernels.internal.simd.Raw.ADDRESS_MASK;
import static dev.mezzo.kernels.internal.simd.Raw.ALL;
import static dev.mezzo.kernels.internal.simd.Simd.ORDER;
import static jdk.incubator.vector.FloatVector.SPECIES_256;
import static jdk.incubator.vector.VectorOperators.LSHL;
import static jdk.incubator.vector.VectorOperators.LSHR;

import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.VectorMask;
import jdk.incubator.vector.VectorShuffle;

/** Transposes blocks of f32. */
public final class Transpose {
    private static final int ELEMENTS_PER_CALL = 1024;
    private static final long LOW_HALF = 0xFFFFFFFFL;

    private static final VectorMask<Float> UPPER_FOUR = VectorMask.fromLong(SPECIES_256, 0b11110000);
    private static final VectorMask<Float> UPPER_PAIRS = VectorMask.fromLong(SPECIES_256, 0b11001100);
    private static final VectorMask<Float> ODD_LANES = VectorMask.fromLong(SPECIES_256, 0b10101010);
    private static final VectorShuffle<Float> SWAP_PAIRS = VectorShuffle.fromOp(SPECIES_256, lane -> lane ^ 2);

    private Transpose() {}

    /** Writes exactly the transpose of {@code rows} by {@code columns} floats. The steps are in bytes. */
    public static void floats(long from, long fromStep, int rows, int columns, long to, long toStep) {
        // Rows that overlap, as broadcast ones do, leave no room for the offset loads of the vector loop.
        int size = Simd.LANES >= 8 && fromStep >= 4 ? 8 : 2;
        int wholeRows = rows & -size;
        int wholeColumns = columns & -size;
        if (size == 8 && wholeColumns > 0) {
            // C2 waits for hundreds of calls, so no call is very long.
            int band = Math.max(8, (ELEMENTS_PER_CALL / wholeColumns) & -8);
            for (int row = 0; row < wholeRows; row += band) {
                eights(
                        from + row * fromStep,
                        fromStep,
                        Math.min(band, wholeRows - row),
                        wholeColumns / 4,
                        to + 4L * row,
                        toStep);
            }
        }
        for (int row = 0; row < wholeRows && size == 2; row += size) {
            pairs(from + row * fromStep, fromStep, wholeColumns / 2, to + 4L * row, toStep);
        }
        for (int row = wholeRows; row < rows; row++) {
            Runs.spaced(from + row * fromStep, 4, to + 4L * row, toStep, 4, columns);
        }
        for (int column = wholeColumns; column < columns; column++) {
            Runs.spaced(from + 4L * column, fromStep, to + column * toStep, 4, 4, wholeRows);
        }
    }

    /** Moves 8 by 8 blocks. Offset loads put rows 4 apart side by side, which leaves two 4 by 4 blocks. */
    private static void eights(long from, long fromStep, int rows, int halves, long to, long toStep) {
        for (int row = 0, half = 0; row < rows; ) {
            long source = from + row * fromStep + 16L * half;
            FloatVector a = quads(source, fromStep);
            FloatVector b = quads(source + fromStep, fromStep);
            FloatVector c = quads(source + 2 * fromStep, fromStep);
            FloatVector d = quads(source + 3 * fromStep, fromStep);
            FloatVector crossedAc = c.blend(a, UPPER_PAIRS).rearrange(SWAP_PAIRS);
            FloatVector crossedBd = d.blend(b, UPPER_PAIRS).rearrange(SWAP_PAIRS);
            long target = to + 4 * toStep * half + 4L * row;
            interleave(a.blend(crossedAc, UPPER_PAIRS), b.blend(crossedBd, UPPER_PAIRS), target, toStep);
            interleave(crossedAc.blend(c, UPPER_PAIRS), crossedBd.blend(d, UPPER_PAIRS), target + 2 * toStep, toStep);
            if (++half == halves) {
                half = 0;
                row += 8;
            }
        }
    }

    /** Returns four floats of a row, and beside them the same four of the row that is four further down. */
    @Inline
    private static FloatVector quads(long row, long step) {
        return FloatVector.fromMemorySegment(SPECIES_256, ALL, row & ADDRESS_MASK, ORDER)
                .blend(
                        FloatVector.fromMemorySegment(SPECIES_256, ALL, (row + 4 * step - 16) & ADDRESS_MASK, ORDER),
                        UPPER_FOUR);
    }

    /** Stores the even lanes of two vectors, alternating, in one row, and their odd lanes in the next. */
    @Inline
    private static void interleave(FloatVector a, FloatVector b, long row, long step) {
        a.blend(b.reinterpretAsLongs().lanewise(LSHL, 32).reinterpretAsFloats(), ODD_LANES)
                .intoMemorySegment(ALL, row & ADDRESS_MASK, ORDER);
        a.reinterpretAsLongs()
                .lanewise(LSHR, 32)
                .reinterpretAsFloats()
                .blend(b, ODD_LANES)
                .intoMemorySegment(ALL, (row + step) & ADDRESS_MASK, ORDER);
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
