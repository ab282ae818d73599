package dev.mezzo.kernels.internal.cast;

import static dev.mezzo.kernels.internal.parallel.Workspace.TILE;
import static dev.mezzo.kernels.internal.simd.Simd.INTS;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.loadBits;
import static dev.mezzo.kernels.internal.simd.Simd.storeBits;
import static jdk.incubator.vector.VectorOperators.ASHR;
import static jdk.incubator.vector.VectorOperators.GT;
import static jdk.incubator.vector.VectorOperators.LSHL;
import static jdk.incubator.vector.VectorOperators.LSHR;
import static jdk.incubator.vector.VectorOperators.XOR;

import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.core.internal.FloatFormat;
import dev.mezzo.core.internal.Noise;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Inline;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Vectors;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;

/** Casts of whole vectors between f32 and any {@link FloatFormat} under any rounding, by arithmetic on the bits. */
final class BitCodec {
    private static final int FRACTION_BITS = 23;
    private static final int BIAS = 127;
    private static final int MAGNITUDE = 0x7FFFFFFF;
    private static final int INFINITY = 0x7F800000;

    private BitCodec() {}

    static void widenFloat8(FloatFormat format, long from, long to, int n) {
        int dropped = FRACTION_BITS - format.fractionBits;
        int smallestNormal = (format.minExponent + BIAS) << FRACTION_BITS;
        int special = format.overflowBits == format.nanBits ? MAGNITUDE : INFINITY;
        int largest = format.largestBits;
        for (int i = 0; i < n; i += LANES) {
            IntVector code = IntCodec.loadBytes(from, i);
            IntVector magnitude = code.and(0x7F);
            IntVector normal = magnitude.lanewise(LSHL, dropped).add(smallestNormal - (1 << FRACTION_BITS));
            // Read as if normal, a subnormal v comes out as (smallest + v) / 2, which is below the smallest normal.
            FloatVector value = normal.reinterpretAsFloats();
            IntVector subnormal =
                    value.add(value).sub(Float.intBitsToFloat(smallestNormal)).reinterpretAsInts();
            IntVector bits = normal.min(subnormal).blend(normal.or(special), magnitude.compare(GT, largest));
            storeBits(to, i, bits.or(code.and(~MAGNITUDE)));
        }
    }

    static void narrow(long from, DType dtype, long to, int n, Rounding rounding, long index, Workspace space) {
        FloatFormat format = FloatFormat.of(dtype);
        int width = dtype.byteSize();
        if (width == 1 && rounding.mode() == Rounding.Mode.NEAREST_EVEN) {
            nearestFloat8(format, rounding, from, to, n);
            return;
        }
        long mark = space.mark();
        long codes = space.floats(TILE);
        for (int done = 0; done < n; done += TILE) {
            int count = Math.min(TILE, n - done);
            long source = from + 4L * done;
            if (format == FloatFormat.F32 || rounding.mode() == Rounding.Mode.TOWARD_ZERO) {
                Vectors.fill(codes, 0, count);
                truncate(format, source, codes, count);
            } else if (rounding.mode() == Rounding.Mode.STOCHASTIC) {
                drawNoise(rounding, index + done, codes, count);
                truncate(format, source, codes, count);
            } else if (format == FloatFormat.BF16) {
                nearestBf16(source, codes, count);
            } else {
                nearest(format, source, codes, count);
            }
            finish(format, rounding, source, codes, count);
            long target = to + (long) width * done;
            switch (width) {
                case 1 -> IntCodec.fromInts(codes, DType.I8, target, count);
                case 2 -> IntCodec.fromInts(codes, DType.I16, target, count);
                default -> Raw.copy(codes, target, 4L * count);
            }
        }
        space.rewind(mark);
    }

    /** Does in one pass what {@link #nearest} and {@link #finish} do. Infinity overflows as any large value does. */
    private static void nearestFloat8(FloatFormat format, Rounding rounding, long from, long to, int n) {
        int dropped = FRACTION_BITS - format.fractionBits;
        int smallestNormal = (format.minExponent + BIAS) << FRACTION_BITS;
        int ceiling = format.ceiling(rounding);
        int nan = format.nanBits;
        for (int i = 0; i < n; i += LANES) {
            IntVector bits = loadBits(from, i);
            IntVector magnitude = bits.and(MAGNITUDE);
            IntVector code = nearestCode(magnitude, smallestNormal, dropped)
                    .min(ceiling)
                    .blend(nan, magnitude.compare(GT, INFINITY));
            IntCodec.storeBytes(to, i, code.or(bits.lanewise(LSHR, 24).and(0x80)));
        }
    }

    private static void nearest(FloatFormat format, long from, long codes, int n) {
        int dropped = FRACTION_BITS - format.fractionBits;
        int smallestNormal = (format.minExponent + BIAS) << FRACTION_BITS;
        for (int i = 0; i < n; i += LANES) {
            storeBits(codes, i, nearestCode(loadBits(from, i).and(MAGNITUDE), smallestNormal, dropped));
        }
    }

    /** Lets the FPU round: added to a pivot whose last place is the format's step, a value becomes a count of steps. */
    @Inline
    private static IntVector nearestCode(IntVector magnitude, int smallestNormal, int dropped) {
        IntVector bounded = magnitude.min((BIAS + 32) << FRACTION_BITS);
        IntVector binade = bounded.and(INFINITY).max(smallestNormal);
        IntVector pivot = binade.add(dropped << FRACTION_BITS);
        FloatVector sum = bounded.reinterpretAsFloats().add(pivot.reinterpretAsFloats());
        return sum.reinterpretAsInts().sub(pivot).add(binade.sub(smallestNormal).lanewise(LSHR, dropped));
    }

    /** No f32 is large enough to be the pivot for the top of bf16's range, but the two share their exponents. */
    private static void nearestBf16(long from, long codes, int n) {
        for (int i = 0; i < n; i += LANES) {
            IntVector magnitude = loadBits(from, i).and(MAGNITUDE);
            IntVector odd = magnitude.lanewise(LSHR, 16).and(1);
            storeBits(codes, i, magnitude.add(0x7FFF).add(odd).lanewise(LSHR, 16));
        }
    }

    /** Adds the noise in {@code codes}, as a fraction of the format's step, and drops the bits below that step. */
    private static void truncate(FloatFormat format, long from, long codes, int n) {
        int normalExponent = format.minExponent + BIAS;
        int mostDropped = FRACTION_BITS - format.fractionBits + normalExponent;
        for (int i = 0; i < n; i += LANES) {
            IntVector magnitude = loadBits(from, i).and(MAGNITUDE);
            IntVector exponent = magnitude.lanewise(LSHR, FRACTION_BITS).max(1).min(normalExponent);
            IntVector dropped = exponent.neg().add(mostDropped);
            IntVector shift = dropped.min(31);
            IntVector aligned = magnitude
                    .sub(exponent.sub(1).lanewise(LSHL, FRACTION_BITS))
                    .lanewise(LSHR, dropped.sub(shift).min(31));
            IntVector noise = loadBits(codes, i).lanewise(LSHR, 1).lanewise(LSHR, shift.lanewise(XOR, 31));
            storeBits(codes, i, aligned.add(noise).lanewise(LSHR, shift));
        }
    }

    /** Deals with overflow, infinity, NaN and the sign. */
    private static void finish(FloatFormat format, Rounding rounding, long from, long codes, int n) {
        int ceiling = format.ceiling(rounding);
        int infinite = rounding.saturates() ? format.largestBits : format.overflowBits;
        int nan = format.nanBits;
        int sign = format.signBit;
        for (int i = 0; i < n; i += LANES) {
            IntVector bits = loadBits(from, i);
            IntVector magnitude = bits.and(MAGNITUDE);
            IntVector code = loadBits(codes, i)
                    .min(ceiling)
                    .blend(infinite, magnitude.eq(INFINITY))
                    .blend(nan, magnitude.compare(GT, INFINITY));
            storeBits(codes, i, code.or(bits.lanewise(ASHR, 31).and(sign)));
        }
    }

    /** The vector form of {@link Noise#roundingBits}. */
    static void drawNoise(Rounding rounding, long index, long to, int n) {
        long key = Noise.roundingKey(rounding, index);
        if (key != Noise.roundingKey(rounding, index + n - 1)) {
            for (int i = 0; i < n; i++) {
                Raw.setInt(to, i, Noise.roundingBits(rounding, index + i));
            }
            return;
        }
        int first = (int) (rounding.firstIndex() + index);
        for (int i = 0; i < n; i += LANES) {
            IntVector z = IntVector.broadcast(INTS, first + i).addIndex(1);
            z = z.mul(Noise.SPREAD).add((int) key);
            z = z.lanewise(XOR, z.lanewise(LSHR, 16)).mul(Noise.FIRST_MULTIPLIER);
            z = z.lanewise(XOR, (int) (key >>> 32));
            z = z.lanewise(XOR, z.lanewise(LSHR, 13)).mul(Noise.SECOND_MULTIPLIER);
            storeBits(to, i, z.lanewise(XOR, z.lanewise(LSHR, 16)));
        }
    }
}
