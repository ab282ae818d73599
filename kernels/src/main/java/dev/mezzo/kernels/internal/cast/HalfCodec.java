package dev.mezzo.kernels.internal.cast;

import static dev.mezzo.kernels.internal.simd.Raw.ADDRESS_MASK;
import static dev.mezzo.kernels.internal.simd.Raw.ALL;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.load;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;
import static jdk.incubator.vector.VectorOperators.LSHL;
import static jdk.incubator.vector.VectorOperators.LSHR;
import static jdk.incubator.vector.VectorOperators.NE;

import dev.mezzo.kernels.internal.simd.Inline;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Simd;
import java.lang.foreign.MemorySegment;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;

/** The casts that training lives on: f32 to and from bf16 and f16, to nearest. The loops take whole vectors. */
public final class HalfCodec {
    private static final int SIGN = 0x80000000;

    private HalfCodec() {}

    @Inline
    public static FloatVector loadBf16(long address, int index) {
        return IntCodec.loadShorts(address, index).lanewise(LSHL, 16).reinterpretAsFloats();
    }

    @Inline
    static FloatVector loadF16(long address, int index) {
        return ofF16(IntCodec.loadShorts(address, index));
    }

    /** Takes sign-extended bits. It never computes on a subnormal, which some CPUs are slow at. */
    @Inline
    public static FloatVector ofF16(IntVector bits) {
        // With its exponent filled up with ones, a value is 2^112 times too large, or infinite or NaN as it should be.
        IntVector large = bits.lanewise(LSHL, 13).or(0x70000000);
        FloatVector magnitude = large.and(~SIGN).reinterpretAsFloats();
        // Read as if normal, a subnormal v comes out as (smallest + v) / 2, which is below the smallest normal.
        IntVector normal = magnitude.mul(0x1p-112f).reinterpretAsInts();
        IntVector subnormal = magnitude.fma(0x1p-111f, -0x1p-14f).reinterpretAsInts();
        return normal.min(subnormal).or(large.and(SIGN)).reinterpretAsFloats();
    }

    @Inline
    public static FloatVector roundedToBf16(FloatVector x) {
        return biasedForBf16(withPlainNan(x)).and(0xFFFF0000).reinterpretAsFloats();
    }

    @Inline
    public static FloatVector roundedToF16(IntVector bits) {
        // Beside a number 2^13 times its binade, a value keeps just the bits that f16 has.
        IntVector binade = bits.and(0x7F800000).max(0x38800000).min(0x47800000);
        FloatVector pivot = binade.add(13 << 23).reinterpretAsFloats();
        FloatVector rounded = bits.and(~SIGN).reinterpretAsFloats().add(pivot).sub(pivot);
        FloatVector overflowed = rounded.mul(0x1p112f).mul(0x1p-112f);
        return overflowed.reinterpretAsInts().or(bits.and(SIGN)).reinterpretAsFloats();
    }

    static void narrowBf16(long from, long to, int n) {
        for (int i = 0; i < n; i += LANES) {
            IntVector bits = biasedForBf16(withPlainNan(load(from, i))).lanewise(LSHR, 16);
            IntCodec.storeShorts(to, i, bits);
        }
    }

    /** Adds just under half a step, or half beside an odd value. The carry would undo a NaN with low bits set. */
    @Inline
    public static IntVector biasedForBf16(FloatVector x) {
        IntVector bits = x.reinterpretAsInts();
        return bits.add(0x7FFF).add(bits.lanewise(LSHR, 16).and(1));
    }

    @Inline
    private static FloatVector withPlainNan(FloatVector x) {
        return x.blend(Float.NaN, x.compare(NE, x));
    }

    static void widenF16(long from, long to, int n, float[] buffer) {
        for (int done = 0; done < n; done += buffer.length) {
            int count = Math.min(buffer.length, n - done);
            decodeF16(from + 2L * done, buffer, count);
            copyOut(buffer, to + 4L * done, count);
        }
    }

    /** Quicker than {@link MemorySegment#copy} for a tile. */
    private static void copyOut(float[] from, long to, int n) {
        for (int i = 0; i < n; i += LANES) {
            Simd.store(to, i, FloatVector.fromArray(Simd.FLOATS, from, i));
        }
    }

    static void narrowF16(long from, long to, int n, float[] buffer) {
        for (int done = 0; done < n; done += buffer.length) {
            int count = Math.min(buffer.length, n - done);
            MemorySegment.copy(ALL, JAVA_FLOAT_UNALIGNED, from + 4L * done, buffer, 0, count);
            encodeF16(buffer, to + 2L * done, count);
        }
    }

    // C2 vectorises the loops below itself, but only with an array on one side, and at full width only with the masks.

    private static void decodeF16(long from, float[] to, int n) {
        long address = from & ADDRESS_MASK;
        int count = n & (Raw.MAX_INDEX - 1);
        for (int i = 0; i < count; i++) {
            to[i] = Float.float16ToFloat(ALL.get(JAVA_SHORT_UNALIGNED, address + 2L * i));
        }
    }

    public static void encodeF16(float[] from, long to, int n) {
        long address = to & ADDRESS_MASK;
        int count = n & (Raw.MAX_INDEX - 1);
        for (int i = 0; i < count; i++) {
            ALL.set(JAVA_SHORT_UNALIGNED, address + 2L * i, Float.floatToFloat16(from[i]));
        }
    }
}
