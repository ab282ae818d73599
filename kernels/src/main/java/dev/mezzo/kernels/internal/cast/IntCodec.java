package dev.mezzo.kernels.internal.cast;

import static dev.mezzo.kernels.internal.simd.Raw.ALL;
import static dev.mezzo.kernels.internal.simd.Raw.at;
import static dev.mezzo.kernels.internal.simd.Simd.BYTES;
import static dev.mezzo.kernels.internal.simd.Simd.INTS;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.ORDER;
import static dev.mezzo.kernels.internal.simd.Simd.SHORTS;
import static dev.mezzo.kernels.internal.simd.Simd.load;
import static dev.mezzo.kernels.internal.simd.Simd.loadBits;
import static dev.mezzo.kernels.internal.simd.Simd.store;
import static dev.mezzo.kernels.internal.simd.Simd.storeBits;
import static jdk.incubator.vector.VectorOperators.B2I;
import static jdk.incubator.vector.VectorOperators.F2I;
import static jdk.incubator.vector.VectorOperators.I2B;
import static jdk.incubator.vector.VectorOperators.I2F;
import static jdk.incubator.vector.VectorOperators.I2S;
import static jdk.incubator.vector.VectorOperators.S2I;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.internal.simd.Inline;
import dev.mezzo.kernels.internal.simd.PerConstant;
import dev.mezzo.kernels.internal.simd.Simd;
import jdk.incubator.vector.ByteVector;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.ShortVector;

/** Casts of whole vectors between f32 or i32, and the integers and booleans that fit an i32. */
public final class IntCodec {
    private static final int MAGNITUDE = 0x7FFFFFFF;

    private enum Kind {
        BOOL,
        U8,
        I8,
        I16,
        I32;

        static Kind of(DType dtype) {
            return switch (dtype) {
                case BOOL -> BOOL;
                case U8 -> U8;
                case I8 -> I8;
                case I16 -> I16;
                default -> I32;
            };
        }
    }

    private IntCodec() {}

    static int least(DType dtype) {
        return dtype == DType.U8 ? 0 : -1 << (8 * dtype.byteSize() - 1);
    }

    static int most(DType dtype) {
        return dtype == DType.U8 ? 255 : ~least(dtype);
    }

    static void toFloats(DType dtype, long from, long to, int n) {
        toFloats(Kind.of(dtype), from, to, n);
    }

    @PerConstant
    private static void toFloats(Kind kind, long from, long to, int n) {
        for (int i = 0; i < n; i += LANES) {
            store(to, i, (FloatVector) read(kind, from, i).convertShape(I2F, Simd.FLOATS, 0));
        }
    }

    static void toInts(DType dtype, long from, long to, int n) {
        toInts(Kind.of(dtype), from, to, n);
    }

    @PerConstant
    private static void toInts(Kind kind, long from, long to, int n) {
        for (int i = 0; i < n; i += LANES) {
            storeBits(to, i, read(kind, from, i));
        }
    }

    /** Truncates and saturates, as Java's cast to int does. */
    static void fromFloats(long from, DType dtype, long to, int n) {
        fromFloats(Kind.of(dtype), from, to, n, least(dtype), most(dtype));
    }

    @PerConstant
    private static void fromFloats(Kind kind, long from, long to, int n, int least, int most) {
        for (int i = 0; i < n; i += LANES) {
            if (kind == Kind.BOOL) {
                write(kind, to, i, loadBits(from, i).and(MAGNITUDE).min(1));
            } else {
                write(
                        kind,
                        to,
                        i,
                        ((IntVector) load(from, i).convertShape(F2I, Simd.INTS, 0))
                                .max(least)
                                .min(most));
            }
        }
    }

    /** Keeps the low bits. */
    static void fromInts(long from, DType dtype, long to, int n) {
        fromInts(Kind.of(dtype), from, to, n);
    }

    @PerConstant
    private static void fromInts(Kind kind, long from, long to, int n) {
        for (int i = 0; i < n; i += LANES) {
            write(kind, to, i, loadBits(from, i));
        }
    }

    @Inline
    private static IntVector read(Kind kind, long address, int index) {
        if (kind == Kind.I32) {
            return loadBits(address, index);
        } else if (kind == Kind.I16) {
            return loadShorts(address, index);
        } else if (kind == Kind.I8) {
            return loadBytes(address, index);
        } else if (kind == Kind.U8) {
            return loadBytes(address, index).and(0xFF);
        }
        return loadBytes(address, index).and(0xFF).min(1);
    }

    @Inline
    private static void write(Kind kind, long address, int index, IntVector values) {
        if (kind == Kind.I32) {
            storeBits(address, index, values);
        } else if (kind == Kind.I16) {
            storeShorts(address, index, values);
        } else {
            storeBytes(address, index, values);
        }
    }

    @Inline
    public static IntVector loadShorts(long address, int index) {
        return (IntVector) ShortVector.fromMemorySegment(SHORTS, ALL, at(address, index, 2), ORDER)
                .convertShape(S2I, INTS, 0);
    }

    @Inline
    public static IntVector loadBytes(long address, int index) {
        return (IntVector) ByteVector.fromMemorySegment(BYTES, ALL, at(address, index, 1), ORDER)
                .convertShape(B2I, INTS, 0);
    }

    @Inline
    static void storeShorts(long address, int index, IntVector codes) {
        codes.convertShape(I2S, SHORTS, 0).intoMemorySegment(ALL, at(address, index, 2), ORDER);
    }

    @Inline
    public static void storeBytes(long address, int index, IntVector codes) {
        codes.convertShape(I2B, BYTES, 0).intoMemorySegment(ALL, at(address, index, 1), ORDER);
    }
}
