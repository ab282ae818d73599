package dev.mezzo.kernels.internal.simd;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_DOUBLE_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import java.lang.foreign.MemorySegment;

/** Unchecked scalar access by address. An index counts elements, and is below {@link #MAX_INDEX}. */
public final class Raw {
    /** One constant segment over all memory: C2 folds its scope checks away, as it cannot with a segment per tensor. */
    public static final MemorySegment ALL = MemorySegment.NULL.reinterpret(Long.MAX_VALUE);

    public static final int MAX_INDEX = 1 << 28;

    public static final long ADDRESS_MASK = (1L << 56) - 1;

    private Raw() {}

    /** Returns an element's address. The masks change no value; they prove to C2 that no bounds check can fail. */
    @Inline
    public static long at(long address, int index, int width) {
        return (address & ADDRESS_MASK) + (long) width * (index & (MAX_INDEX - 1));
    }

    public static byte getByte(long address, int index) {
        return ALL.get(JAVA_BYTE, at(address, index, 1));
    }

    public static short getShort(long address, int index) {
        return ALL.get(JAVA_SHORT_UNALIGNED, at(address, index, 2));
    }

    public static int getInt(long address, int index) {
        return ALL.get(JAVA_INT_UNALIGNED, at(address, index, 4));
    }

    public static long getLong(long address, int index) {
        return ALL.get(JAVA_LONG_UNALIGNED, at(address, index, 8));
    }

    public static float getFloat(long address, int index) {
        return ALL.get(JAVA_FLOAT_UNALIGNED, at(address, index, 4));
    }

    public static double getDouble(long address, int index) {
        return ALL.get(JAVA_DOUBLE_UNALIGNED, at(address, index, 8));
    }

    public static void setByte(long address, int index, byte value) {
        ALL.set(JAVA_BYTE, at(address, index, 1), value);
    }

    public static void setShort(long address, int index, short value) {
        ALL.set(JAVA_SHORT_UNALIGNED, at(address, index, 2), value);
    }

    public static void setInt(long address, int index, int value) {
        ALL.set(JAVA_INT_UNALIGNED, at(address, index, 4), value);
    }

    public static void setLong(long address, int index, long value) {
        ALL.set(JAVA_LONG_UNALIGNED, at(address, index, 8), value);
    }

    public static void setFloat(long address, int index, float value) {
        ALL.set(JAVA_FLOAT_UNALIGNED, at(address, index, 4), value);
    }

    public static void setDouble(long address, int index, double value) {
        ALL.set(JAVA_DOUBLE_UNALIGNED, at(address, index, 8), value);
    }

    public static void copy(long from, long to, long bytes) {
        MemorySegment.copy(ALL, from, ALL, to, bytes);
    }

    public static void zero(long address, long bytes) {
        ALL.asSlice(address, bytes).fill((byte) 0);
    }
}
