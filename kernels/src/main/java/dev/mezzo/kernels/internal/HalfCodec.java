package dev.mezzo.kernels.internal;

import static dev.mezzo.kernels.internal.Raw.ALL;
import static dev.mezzo.kernels.internal.Raw.at;
import static dev.mezzo.kernels.internal.Simd.INTS;
import static dev.mezzo.kernels.internal.Simd.LANES;
import static dev.mezzo.kernels.internal.Simd.ORDER;
import static dev.mezzo.kernels.internal.Simd.SHORTS;
import static dev.mezzo.kernels.internal.Simd.load;
import static dev.mezzo.kernels.internal.Simd.loadBits;
import static dev.mezzo.kernels.internal.Simd.storeBits;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;
import static jdk.incubator.vector.VectorOperators.I2S;
import static jdk.incubator.vector.VectorOperators.LSHL;
import static jdk.incubator.vector.VectorOperators.LSHR;
import static jdk.incubator.vector.VectorOperators.NE;
import static jdk.incubator.vector.VectorOperators.S2I;

import java.lang.foreign.MemorySegment;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.ShortVector;

/** The casts that training lives on: f32 to and from bf16 and f16, to nearest. Each returns how many it converted. */
final class HalfCodec {
    private HalfCodec() {}

    static int widenBf16(long from, long to, int n) {
        int whole = n & -LANES;
        for (int i = 0; i < whole; i += LANES) {
            ShortVector bits = ShortVector.fromMemorySegment(SHORTS, ALL, at(from, i, 2), ORDER);
            storeBits(to, i, ((IntVector) bits.convertShape(S2I, INTS, 0)).lanewise(LSHL, 16));
        }
        return whole;
    }

    static int narrowBf16(long from, long to, int n) {
        int whole = n & -LANES;
        for (int i = 0; i < whole; i += LANES) {
            IntVector bits = biasedForBf16(load(from, i)).lanewise(LSHR, 16);
            bits.convertShape(I2S, SHORTS, 0).intoMemorySegment(ALL, at(to, i, 2), ORDER);
        }
        return whole;
    }

    /** Rounds whole vectors of f32 to bf16, and leaves them as f32. */
    static void roundToBf16(long from, long to, int n) {
        for (int i = 0; i < n; i += LANES) {
            storeBits(to, i, biasedForBf16(load(from, i)).and(0xFFFF0000));
        }
    }

    /** Adds just under half a step, or half beside an odd value. NaN is made plain first, lest the carry undo it. */
    @Inline
    private static IntVector biasedForBf16(FloatVector x) {
        IntVector bits = x.blend(Float.NaN, x.compare(NE, x)).reinterpretAsInts();
        return bits.add(0x7FFF).add(bits.lanewise(LSHR, 16).and(1));
    }

    static int widenF16(long from, long to, int n, float[] buffer) {
        int whole = n & -LANES;
        for (int done = 0; done < whole; done += buffer.length) {
            int count = Math.min(buffer.length, whole - done);
            decodeF16(from + 2L * done, buffer, count);
            copyOut(buffer, to + 4L * done, count);
        }
        return whole;
    }

    /** Quicker than {@link MemorySegment#copy} for a tile. */
    private static void copyOut(float[] from, long to, int n) {
        for (int i = 0; i < n; i += LANES) {
            Simd.store(to, i, FloatVector.fromArray(Simd.FLOATS, from, i));
        }
    }

    static int narrowF16(long from, long to, int n, float[] buffer) {
        for (int done = 0; done < n; done += buffer.length) {
            int count = Math.min(buffer.length, n - done);
            MemorySegment.copy(ALL, JAVA_FLOAT_UNALIGNED, from + 4L * done, buffer, 0, count);
            encodeF16(buffer, to + 2L * done, count);
        }
        return n;
    }

    // C2 vectorises these two loops itself, which it does only for plain addresses and with an array on one side.

    private static void decodeF16(long from, float[] to, int n) {
        for (int i = 0; i < n; i++) {
            to[i] = Float.float16ToFloat(ALL.get(JAVA_SHORT_UNALIGNED, from + 2L * i));
        }
    }

    private static void encodeF16(float[] from, long to, int n) {
        for (int i = 0; i < n; i++) {
            ALL.set(JAVA_SHORT_UNALIGNED, to + 2L * i, Float.floatToFloat16(from[i]));
        }
    }

    /** Rounds whole vectors of f32 to f16, and leaves them as f32. */
    static void roundToF16(long from, long to, int n) {
        for (int i = 0; i < n; i += LANES) {
            IntVector bits = loadBits(from, i);
            // Beside a number 2^13 times its binade, a value keeps just the bits that f16 has.
            IntVector binade = bits.and(0x7F800000).max(0x38800000).min(0x47800000);
            FloatVector pivot = binade.add(13 << 23).reinterpretAsFloats();
            FloatVector rounded =
                    bits.and(0x7FFFFFFF).reinterpretAsFloats().add(pivot).sub(pivot);
            FloatVector overflowed = rounded.mul(0x1p112f).mul(0x1p-112f);
            storeBits(to, i, overflowed.reinterpretAsInts().or(bits.and(0x80000000)));
        }
    }
}
