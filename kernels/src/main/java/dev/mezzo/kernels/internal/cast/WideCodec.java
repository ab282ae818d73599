package dev.mezzo.kernels.internal.cast;

import static dev.mezzo.kernels.internal.simd.Raw.ALL;
import static dev.mezzo.kernels.internal.simd.Raw.at;
import static dev.mezzo.kernels.internal.simd.Simd.DOUBLES;
import static dev.mezzo.kernels.internal.simd.Simd.HALF_FLOATS;
import static dev.mezzo.kernels.internal.simd.Simd.HALF_INTS;
import static dev.mezzo.kernels.internal.simd.Simd.LONGS;
import static dev.mezzo.kernels.internal.simd.Simd.ORDER;
import static dev.mezzo.kernels.internal.simd.Simd.WIDE_LANES;
import static dev.mezzo.kernels.internal.simd.Simd.loadDoubles;
import static dev.mezzo.kernels.internal.simd.Simd.loadLongs;
import static dev.mezzo.kernels.internal.simd.Simd.storeDoubles;
import static dev.mezzo.kernels.internal.simd.Simd.storeLongs;
import static dev.mezzo.kernels.internal.simd.Simd.wide;
import static jdk.incubator.vector.VectorOperators.D2F;
import static jdk.incubator.vector.VectorOperators.F2D;
import static jdk.incubator.vector.VectorOperators.I2D;
import static jdk.incubator.vector.VectorOperators.I2L;
import static jdk.incubator.vector.VectorOperators.L2I;
import static jdk.incubator.vector.VectorOperators.LSHR;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.Inline;
import dev.mezzo.kernels.internal.simd.Raw;
import jdk.incubator.vector.DoubleVector;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.LongVector;
import jdk.incubator.vector.VectorOperators;

/**
 * Casts of whole vectors to and from f64 and i64, to nearest. Those between i64 and floats are plain loops, since only
 * AVX-512 has them as vector instructions, and the Vector API's stand-in is far slower.
 */
public final class WideCodec {
    /** What an f64 has beyond 13 significant bits, which are two more than f16 has. */
    private static final long BEYOND_HALVES = (1L << 40) - 1;

    private static final long BEYOND_DOUBLES = (1L << 12) - 1;

    private WideCodec() {}

    public static void floatsToDoubles(long from, long to, int n) {
        for (int i = 0; i < n; i += WIDE_LANES) {
            storeDoubles(to, i, (DoubleVector) FloatVector.fromMemorySegment(HALF_FLOATS, ALL, at(from, i, 4), ORDER)
                    .convertShape(F2D, DOUBLES, 0));
        }
    }

    public static void doublesToFloats(long from, long to, int n) {
        for (int i = 0; i < n; i += WIDE_LANES) {
            loadDoubles(from, i).convertShape(D2F, HALF_FLOATS, 0).intoMemorySegment(ALL, at(to, i, 4), ORDER);
        }
    }

    static void widenInts(long from, Domain domain, long to, int n) {
        if (domain == Domain.LONG) {
            intsToLongs(from, to, n);
        } else {
            intsToDoubles(from, to, n);
        }
    }

    private static void intsToLongs(long from, long to, int n) {
        for (int i = 0; i < n; i += WIDE_LANES) {
            storeLongs(to, i, (LongVector) IntVector.fromMemorySegment(HALF_INTS, ALL, at(from, i, 4), ORDER)
                    .convertShape(I2L, LONGS, 0));
        }
    }

    private static void intsToDoubles(long from, long to, int n) {
        for (int i = 0; i < n; i += WIDE_LANES) {
            storeDoubles(to, i, (DoubleVector) IntVector.fromMemorySegment(HALF_INTS, ALL, at(from, i, 4), ORDER)
                    .convertShape(I2D, DOUBLES, 0));
        }
    }

    /** Writes ints whose low bits are the values as {@code dtype}. */
    static void toInts(Domain domain, long from, DType dtype, long to, int n) {
        if (dtype == DType.BOOL) {
            toTruths(from, domain == Domain.LONG ? -1 : Long.MAX_VALUE, to, n);
        } else if (domain == Domain.LONG) {
            longsToInts(from, to, n);
        } else {
            doublesToInts(from, to, IntCodec.least(dtype), IntCodec.most(dtype), n);
        }
    }

    /** Truncates and saturates, and gives 0 for NaN. Beside 1.5 * 2^52, a small whole number is its own low bits. */
    private static void doublesToInts(long from, long to, double least, double most, int n) {
        for (int i = 0; i < n; i += WIDE_LANES) {
            DoubleVector x = loadDoubles(from, i);
            x = x.blend(wide(0), x.compare(VectorOperators.NE, x));
            x = x.blend(wide(least), x.lt(wide(least)));
            x = x.blend(wide(most), wide(most).lt(x));
            DoubleVector nearest = x.add(wide(0x1.8p52)).sub(wide(0x1.8p52));
            DoubleVector unit = x.reinterpretAsLongs()
                    .and(Long.MIN_VALUE)
                    .or(Double.doubleToRawLongBits(1))
                    .reinterpretAsDoubles();
            DoubleVector whole = nearest.blend(nearest.sub(unit), x.abs().lt(nearest.abs()));
            storeInts(to, i, whole.add(wide(0x1.8p52)).reinterpretAsLongs());
        }
    }

    /** Of a number that is not zero and its negative, at least one has the sign bit. */
    private static void toTruths(long from, long counted, long to, int n) {
        for (int i = 0; i < n; i += WIDE_LANES) {
            LongVector bits = loadLongs(from, i).and(counted);
            storeInts(to, i, bits.or(bits.neg()).lanewise(LSHR, 63));
        }
    }

    private static void longsToInts(long from, long to, int n) {
        for (int i = 0; i < n; i += WIDE_LANES) {
            storeInts(to, i, loadLongs(from, i));
        }
    }

    @Inline
    public static void storeInts(long address, int index, LongVector values) {
        values.convertShape(L2I, HALF_INTS, 0).intoMemorySegment(ALL, at(address, index, 4), ORDER);
    }

    /**
     * Writes floats that round to nearest in any narrower format as the values themselves do. Each is cut short, with
     * its last bit set if anything was lost. The target has room for as many doubles.
     */
    static void toOddFloats(Domain domain, long from, long to, int n) {
        if (domain == Domain.LONG) {
            for (int i = 0; i < n; i++) {
                long value = Raw.getLong(from, i);
                boolean fits = (value << 11 >> 11) == value;
                Raw.setDouble(to, i, (double)
                        (fits ? value : (value | ((value & BEYOND_DOUBLES) + BEYOND_DOUBLES)) & ~BEYOND_DOUBLES));
            }
        }
        doublesToOddFloats(domain == Domain.LONG ? to : from, to, n);
    }

    private static void doublesToOddFloats(long from, long to, int n) {
        for (int i = 0; i < n; i += WIDE_LANES) {
            LongVector bits = loadLongs(from, i);
            bits.or(bits.and(BEYOND_HALVES).add(BEYOND_HALVES))
                    .and(~BEYOND_HALVES)
                    .reinterpretAsDoubles()
                    .convertShape(D2F, HALF_FLOATS, 0)
                    .intoMemorySegment(ALL, at(to, i, 4), ORDER);
        }
    }

    static void longsToFloats(long from, long to, int n) {
        for (int i = 0; i < n; i++) {
            Raw.setFloat(to, i, (float) Raw.getLong(from, i));
        }
    }

    static void longsToDoubles(long from, long to, int n) {
        for (int i = 0; i < n; i++) {
            Raw.setDouble(to, i, (double) Raw.getLong(from, i));
        }
    }

    static void floatsToLongs(long from, long to, int n) {
        for (int i = 0; i < n; i++) {
            Raw.setLong(to, i, (long) Raw.getFloat(from, i));
        }
    }

    static void doublesToLongs(long from, long to, int n) {
        for (int i = 0; i < n; i++) {
            Raw.setLong(to, i, (long) Raw.getDouble(from, i));
        }
    }
}
