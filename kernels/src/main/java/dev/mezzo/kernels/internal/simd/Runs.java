package dev.mezzo.kernels.internal.simd;

import static dev.mezzo.kernels.internal.simd.Raw.ALL;
import static dev.mezzo.kernels.internal.simd.Raw.at;
import static dev.mezzo.kernels.internal.simd.Simd.HALF_INTS;
import static dev.mezzo.kernels.internal.simd.Simd.LONGS;
import static dev.mezzo.kernels.internal.simd.Simd.ORDER;
import static dev.mezzo.kernels.internal.simd.Simd.VECTOR_BYTES;
import static dev.mezzo.kernels.internal.simd.Simd.WIDE_LANES;
import static dev.mezzo.kernels.internal.simd.Simd.loadLongs;
import static dev.mezzo.kernels.internal.simd.Simd.storeLongs;
import static jdk.incubator.vector.VectorOperators.L2I;

import jdk.incubator.vector.LongVector;

/**
 * Moves rows of elements that are 1, 2, 4 or 8 bytes wide, and writes nothing else. All steps are in bytes, and the
 * source does not overlap the target.
 */
public final class Runs {
    /** From here on the JVM's own copy is as quick, and it needs no compiling. */
    private static final int LONG_ROW = 1 << 14;

    private enum Source {
        ROWS,
        REPEATED
    }

    private enum Width {
        BYTE,
        SHORT,
        INT,
        LONG;

        static Width of(int bytes) {
            return bytes == 4 ? INT : bytes == 2 ? SHORT : bytes == 1 ? BYTE : LONG;
        }
    }

    private Runs() {}

    /** Copies rows of so many contiguous bytes. */
    public static void copy(long from, long fromStep, long to, long toStep, int rows, int bytes) {
        if (bytes >= LONG_ROW) {
            for (int row = 0; row < rows; row++) {
                Raw.copy(from + row * fromStep, to + row * toStep, bytes);
            }
        } else {
            move(Source.ROWS, from, fromStep, 8, to, toStep, rows, bytes);
        }
    }

    /** Fills each row with copies of one element. */
    public static void repeat(long from, long fromStep, int width, long to, long toStep, int rows, int bytes) {
        move(Source.REPEATED, from, fromStep, width, to, toStep, rows, bytes);
    }

    private static void move(
            Source source, long from, long fromStep, int width, long to, long toStep, int rows, int bytes) {
        // A vector may spill out of a short row into rows that are written after it.
        int whole =
                bytes >= VECTOR_BYTES ? rows : toStep == bytes && rows > VECTOR_BYTES ? rows - VECTOR_BYTES / bytes : 0;
        if (whole > 0) {
            moveVectors(source, from, fromStep, width, to, toStep, whole, Math.max(bytes - VECTOR_BYTES, 0));
        }
        if (whole < rows) {
            moveWords(
                    source, from + whole * fromStep, fromStep, width, to + whole * toStep, toStep, rows - whole, bytes);
        }
    }

    /** A row's last vector starts at {@code last}, and may overlap the one before. */
    @PerConstant
    private static void moveVectors(
            Source source, long from, long fromStep, int width, long to, long toStep, int rows, int last) {
        for (int row = 0; row < rows; row++) {
            long start = from + row * fromStep;
            long target = to + row * toStep;
            LongVector end = source == Source.ROWS
                    ? loadLongs(start + last, 0)
                    : LongVector.broadcast(LONGS, word(source, start, 0, width));
            for (int i = 0; i < last; i += VECTOR_BYTES) {
                storeLongs(target + i, 0, source == Source.ROWS ? loadLongs(start + i, 0) : end);
            }
            storeLongs(target + last, 0, end);
        }
    }

    private static void moveWords(
            Source source, long from, long fromStep, int width, long to, long toStep, int rows, int bytes) {
        for (int row = 0; row < rows; row++) {
            long start = from + row * fromStep;
            long target = to + row * toStep;
            if (bytes >= 8) {
                for (int i = 0; i < bytes - 8; i += 8) {
                    Raw.setLong(target + i, 0, word(source, start, i, width));
                }
                Raw.setLong(target + bytes - 8, 0, word(source, start, bytes - 8, width));
            } else if (bytes >= 4) {
                Raw.setInt(target, 0, (int) word(source, start, 0, width));
                Raw.setInt(target + bytes - 4, 0, (int) word(source, start, bytes - 4, width));
            } else {
                for (int i = 0; i < bytes; i++) {
                    Raw.setByte(target, i, (byte) (word(source, start, 0, width) >>> (8 * i)));
                }
            }
        }
    }

    /** Returns eight bytes of a row, from an offset that is a whole number of elements. */
    private static long word(Source source, long start, int offset, int width) {
        if (source == Source.ROWS) {
            return Raw.getLong(start + offset, 0);
        }
        long element = Raw.getLong(start, 0) & (-1L >>> (64 - 8 * width));
        return element
                * (width == 4
                        ? 0x1_0000_0001L
                        : width == 2 ? 0x1_0001_0001_0001L : width == 1 ? 0x0101_0101_0101_0101L : 1);
    }

    /** Copies {@code n} evenly spaced elements. */
    public static void spaced(long from, long fromStep, long to, long toStep, int width, int n) {
        if (width == 4 && fromStep == 8 && toStep == 4 && n >= WIDE_LANES) {
            everyOther(from, to, n - WIDE_LANES);
        } else {
            spaced(Width.of(width), from, fromStep, to, toStep, n);
        }
    }

    @PerConstant
    private static void spaced(Width width, long from, long fromStep, long to, long toStep, int n) {
        long source = from;
        long target = to;
        for (int i = 0; i < n; i++, source += fromStep, target += toStep) {
            moveOne(width, source, target);
        }
    }

    /** Copies the elements at {@code n} offsets from an address to contiguous memory. */
    public static void collect(long from, long offsets, long to, int width, int n) {
        collect(Width.of(width), from, offsets, to, width, n);
    }

    @PerConstant
    private static void collect(Width width, long from, long offsets, long to, long step, int n) {
        long target = to;
        for (int i = 0; i < n; i++, target += step) {
            moveOne(width, from + Raw.getLong(offsets, i), target);
        }
    }

    @Inline
    private static void moveOne(Width width, long from, long to) {
        if (width == Width.INT) {
            Raw.setInt(to, 0, Raw.getInt(from, 0));
        } else if (width == Width.SHORT) {
            Raw.setShort(to, 0, Raw.getShort(from, 0));
        } else if (width == Width.BYTE) {
            Raw.setByte(to, 0, Raw.getByte(from, 0));
        } else {
            Raw.setLong(to, 0, Raw.getLong(from, 0));
        }
    }

    /** Every other int is the lower half of a long. */
    private static void everyOther(long from, long to, int last) {
        for (int i = 0; i < last + WIDE_LANES; i += WIDE_LANES) {
            int index = Math.min(i, last);
            loadLongs(from, index).convertShape(L2I, HALF_INTS, 0).intoMemorySegment(ALL, at(to, index, 4), ORDER);
        }
    }

    /** Brings some bytes into the cache. Four streams of loads, with nothing between them, fetch three times as fast as a busy loop does. */
    public static void prefetch(long address, long bytes, long scratch) {
        long quarter = bytes / 4;
        int all = 0;
        for (long at = address; at < address + quarter; at += 64) {
            all |= Raw.getByte(at, 0)
                    | Raw.getByte(at + quarter, 0)
                    | Raw.getByte(at + 2 * quarter, 0)
                    | Raw.getByte(at + 3 * quarter, 0);
        }
        // Unless the result is used, C2 drops the loads.
        Raw.setInt(scratch, 0, all);
    }
}
