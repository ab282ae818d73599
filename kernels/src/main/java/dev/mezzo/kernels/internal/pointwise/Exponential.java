package dev.mezzo.kernels.internal.pointwise;

import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.load;
import static dev.mezzo.kernels.internal.simd.Simd.splat;
import static dev.mezzo.kernels.internal.simd.Simd.store;
import static dev.mezzo.kernels.internal.simd.Simd.storeBits;
import static jdk.incubator.vector.VectorOperators.ASHR;
import static jdk.incubator.vector.VectorOperators.GT;
import static jdk.incubator.vector.VectorOperators.LSHL;
import static jdk.incubator.vector.VectorOperators.LT;

import dev.mezzo.kernels.internal.simd.Inline;
import dev.mezzo.kernels.internal.simd.Simd;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.VectorMask;

/** e^x over whole vectors of f32, within 1 ULP. The narrower a form's domain, the quicker; where they meet they agree. */
public final class Exponential {
    static final float LN2_HIGH = 0x1.63p-1f;
    static final float LN2_LOW = -2.1219444E-4f;

    private static final float LOG2_E = 1.442695f;

    /** Adding this rounds a small float to an integer, and leaves that integer in the low bits. */
    private static final float ROUNDER = 0x1.8p23f;

    /** A rounder that leaves the exponent field of 2^(k + 64), which is a normal number even if 2^k is not. */
    private static final float RAISING_ROUNDER = ROUNDER + 127 + 64;

    /** Masked scores are common, and would reach their zero through subnormals, which some CPUs are slow at. */
    private static final float VANISHING = -104f;

    private Exponential() {}

    /** Takes any input, which {@code out} is not. */
    public static void exp(long out, long in, int n) {
        if (!expIfModerate(out, in, n)) {
            expOfAny(out, in, n);
        }
    }

    /** Tells whether the results are right, which they are if all are normal numbers. */
    private static boolean expIfModerate(long out, long in, int n) {
        IntVector largest = IntVector.zero(Simd.INTS);
        for (int i = 0; i < n; i += LANES) {
            FloatVector x = load(in, i);
            largest = largest.max(x.reinterpretAsInts().and(Integer.MAX_VALUE));
            storeBits(out, i, ofModerate(x).reinterpretAsInts());
        }
        return !largest.compare(GT, Float.floatToRawIntBits(87f)).anyTrue();
    }

    private static void expOfAny(long out, long in, int n) {
        for (int i = 0; i < n; i += LANES) {
            FloatVector x = load(in, i);
            VectorMask<Float> vanishes = x.compare(LT, VANISHING);
            x = x.blend(89f, x.compare(GT, 89f)).blend(0f, vanishes);
            FloatVector rounded = x.fma(LOG2_E, ROUNDER);
            // The power of two is applied in halves, so that each is a normal number.
            IntVector biased = rounded.reinterpretAsInts().add(2 * 127);
            IntVector half = biased.lanewise(ASHR, 1);
            FloatVector first = half.lanewise(LSHL, 23).reinterpretAsFloats();
            FloatVector second = biased.sub(half).lanewise(LSHL, 23).reinterpretAsFloats();
            FloatVector y = series(remainder(x, rounded.sub(ROUNDER)), 1f);
            store(out, i, y.mul(first.blend(0f, vanishes)).mul(second));
        }
    }

    /** Writes e^(x - peak), where no x is above the peak. May work in place. */
    public static void belowPeak(long out, long in, float peak, int n) {
        for (int i = 0; i < n; i += LANES) {
            store(out, i, ofNonPositive(load(in, i).sub(peak)));
        }
    }

    /** For x from -87 to 87. The result is a normal number, so the power of two is added straight to its exponent. */
    @Inline
    static FloatVector ofModerate(FloatVector x) {
        FloatVector rounded = x.fma(LOG2_E, ROUNDER);
        IntVector y = series(remainder(x, rounded.sub(ROUNDER)), 1f).reinterpretAsInts();
        return y.add(rounded.reinterpretAsInts().lanewise(LSHL, 23)).reinterpretAsFloats();
    }

    /** For x up to 0, and NaN. */
    @Inline
    static FloatVector ofNonPositive(FloatVector x) {
        FloatVector rounded = x.fma(LOG2_E, RAISING_ROUNDER);
        FloatVector y = series(remainder(x, rounded.sub(RAISING_ROUNDER)), 0x1p-64f);
        return y.mul(powerOfTwo(rounded)).blend(0f, x.compare(LT, VANISHING));
    }

    /** Returns e^(-x²/2) for x up to 16. The square is never rounded, since the exponential would magnify that. */
    @Inline
    static FloatVector bell(FloatVector x) {
        FloatVector half = x.mul(-0.5f);
        FloatVector rounded = x.mul(x).fma(-0.5f * LOG2_E, RAISING_ROUNDER);
        FloatVector k = rounded.sub(RAISING_ROUNDER);
        FloatVector r = k.fma(splat(-LN2_LOW), half.fma(x, k.mul(-LN2_HIGH)));
        return series(r, 0x1p-64f).mul(powerOfTwo(rounded));
    }

    @Inline
    private static FloatVector powerOfTwo(FloatVector rounded) {
        return rounded.reinterpretAsInts().lanewise(LSHL, 23).reinterpretAsFloats();
    }

    /** Returns x - k ln 2. */
    @Inline
    private static FloatVector remainder(FloatVector x, FloatVector k) {
        return k.fma(splat(-LN2_LOW), k.fma(splat(-LN2_HIGH), x));
    }

    /** Returns {@code unit * e^r} for r within half of ln 2. The unit is a constant power of two. */
    @Inline
    private static FloatVector series(FloatVector r, float unit) {
        FloatVector p = r.fma(0.0013820995f * unit, 0.008368673f * unit);
        p = p.fma(r, splat(0.041668262f * unit)).fma(r, splat(0.16666521f * unit));
        return p.fma(r, splat(0.49999994f * unit)).fma(r, splat(unit)).fma(r, splat(unit));
    }
}
