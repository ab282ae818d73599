package dev.mezzo.kernels.internal;

import static dev.mezzo.kernels.internal.Simd.LANES;
import static dev.mezzo.kernels.internal.Simd.load;
import static dev.mezzo.kernels.internal.Simd.loadBits;
import static dev.mezzo.kernels.internal.Simd.splat;
import static dev.mezzo.kernels.internal.Simd.store;
import static dev.mezzo.kernels.internal.Simd.storeBits;
import static jdk.incubator.vector.VectorOperators.ASHR;
import static jdk.incubator.vector.VectorOperators.GE;
import static jdk.incubator.vector.VectorOperators.GT;
import static jdk.incubator.vector.VectorOperators.I2F;
import static jdk.incubator.vector.VectorOperators.LSHL;
import static jdk.incubator.vector.VectorOperators.LT;

import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.VectorMask;

/**
 * Elementary functions over whole vectors of f32, each within 2 ULP and with the JDK's special values. They use our
 * own minimax polynomials, because the Vector API's functions change bits when C2 takes over.
 *
 * <p>Those built on {@link #exp} run as passes over the tile and keep their intermediates in {@code out}, which must
 * therefore not be the input.
 */
final class Functions {
    private static final float LN2_HIGH = 0x1.63p-1f;
    private static final float LN2_LOW = -2.1219444E-4f;
    private static final int SIGN = 0x80000000;

    private static final float LOG2_E = 1.442695f;

    /** Adding this rounds a small float to an integer, and leaves that integer in the low bits. */
    private static final float ROUNDER = 0x1.8p23f;

    private Functions() {}

    /** May work in place. Both of its loops give the same bits, so an element's neighbours change only the speed. */
    static void exp(long out, long in, int n) {
        if (allWithin(in, 87f, n)) {
            expOfModerate(out, in, n);
        } else {
            expOfAny(out, in, n);
        }
    }

    private static boolean allWithin(long in, float bound, int n) {
        IntVector largest = IntVector.zero(Simd.INTS);
        for (int i = 0; i < n; i += LANES) {
            largest = largest.max(loadBits(in, i).and(~SIGN));
        }
        return !largest.compare(GT, Float.floatToRawIntBits(bound)).anyTrue();
    }

    /** Every result is a normal number, so the power of two is added straight to its exponent. */
    private static void expOfModerate(long out, long in, int n) {
        for (int i = 0; i < n; i += LANES) {
            FloatVector x = load(in, i);
            FloatVector rounded = x.fma(LOG2_E, ROUNDER);
            IntVector power = rounded.reinterpretAsInts().lanewise(LSHL, 23);
            storeBits(out, i, expOfRemainder(x, rounded).reinterpretAsInts().add(power));
        }
    }

    private static void expOfAny(long out, long in, int n) {
        for (int i = 0; i < n; i += LANES) {
            FloatVector x = load(in, i);
            // Masked scores are common, and would reach their zero through subnormals, which some CPUs are slow at.
            VectorMask<Float> vanishes = x.compare(LT, -104f);
            x = x.blend(89f, x.compare(GT, 89f)).blend(0f, vanishes);
            FloatVector rounded = x.fma(LOG2_E, ROUNDER);
            // The power of two is applied in halves, so that each is a normal number.
            IntVector biased = rounded.reinterpretAsInts().add(2 * 127);
            IntVector half = biased.lanewise(ASHR, 1);
            FloatVector first = half.lanewise(LSHL, 23).reinterpretAsFloats();
            FloatVector second = biased.sub(half).lanewise(LSHL, 23).reinterpretAsFloats();
            store(
                    out,
                    i,
                    expOfRemainder(x, rounded).mul(first.blend(0f, vanishes)).mul(second));
        }
    }

    /** Returns e^(x - k ln 2), where {@code rounded} is the integer k plus {@link #ROUNDER}. */
    @Inline
    private static FloatVector expOfRemainder(FloatVector x, FloatVector rounded) {
        FloatVector k = rounded.sub(ROUNDER);
        FloatVector r = k.fma(splat(-LN2_LOW), k.fma(splat(-LN2_HIGH), x));
        FloatVector p = r.fma(0.0013820995f, 0.008368673f);
        p = p.fma(r, splat(0.041668262f)).fma(r, splat(0.16666521f)).fma(r, splat(0.49999994f));
        return p.fma(r, splat(1f)).fma(r, splat(1f));
    }

    static void log(long out, long in, int n) {
        for (int i = 0; i < n; i += LANES) {
            FloatVector x = load(in, i);
            VectorMask<Float> subnormal = x.compare(LT, Float.MIN_NORMAL);
            // Splits x into 2^k (1 + f), with 1 + f between the square roots of a half and two.
            IntVector bits = x.blend(x.mul(0x1p23f), subnormal).reinterpretAsInts();
            IntVector power = bits.sub(0x3F3504F3).lanewise(ASHR, 23);
            FloatVector f =
                    bits.sub(power.lanewise(LSHL, 23)).reinterpretAsFloats().sub(1f);
            FloatVector k = (FloatVector) power.convert(I2F, 0);
            k = k.blend(k.sub(23f), subnormal);
            FloatVector p = f.fma(-0.0762317f, 0.12914729f).fma(f, splat(-0.132475f));
            p = p.fma(f, splat(0.14180596f)).fma(f, splat(-0.1660843f)).fma(f, splat(0.20002013f));
            p = p.fma(f, splat(-0.2500161f)).fma(f, splat(0.33333325f)).fma(f, splat(-0.49999988f));
            store(out, i, k.fma(splat(LN2_HIGH), p.fma(f.mul(f), k.mul(LN2_LOW)).add(f)));
        }
        for (int i = 0; i < n; i += LANES) {
            FloatVector x = load(in, i);
            FloatVector y = x.blend(load(out, i), x.compare(LT, Float.POSITIVE_INFINITY));
            store(out, i, y.blend(Float.NaN, x.compare(LT, 0f)).blend(Float.NEGATIVE_INFINITY, x.eq(0f)));
        }
    }

    static void tanh(long out, long in, int n) {
        expOfMagnitude(out, in, 2f, n);
        for (int i = 0; i < n; i += LANES) {
            FloatVector x = load(in, i).abs();
            FloatVector s = x.mul(x);
            FloatVector p = s.fma(-0.005715443f, 0.020649062f).fma(s, splat(-0.053742997f));
            p = p.fma(s, splat(0.13331485f)).fma(s, splat(-0.33333284f));
            FloatVector far = splat(-2f).div(load(out, i).add(1f)).add(1f);
            FloatVector y = far.blend(p.mul(s).fma(x, x), x.compare(LT, 0.625f));
            storeBits(out, i, y.reinterpretAsInts().or(loadBits(in, i).and(SIGN)));
        }
    }

    static void sigmoid(long out, long in, int n) {
        expOfMagnitude(out, in, -1f, n);
        for (int i = 0; i < n; i += LANES) {
            FloatVector e = load(out, i);
            FloatVector numerator = e.blend(1f, load(in, i).compare(GE, 0f));
            FloatVector sum = e.add(1f);
            FloatVector lost = e.sub(sum.sub(1f));
            FloatVector reciprocal = splat(1f).div(sum);
            FloatVector y = numerator.mul(reciprocal);
            // One correction for what the sum and the division rounded away keeps the error under 2 ULP.
            FloatVector minusY = y.neg();
            store(out, i, minusY.fma(lost, minusY.fma(sum, numerator)).fma(reciprocal, y));
        }
    }

    static void erf(long out, long in, int n) {
        for (int i = 0; i < n; i += LANES) {
            FloatVector t = load(in, i).abs().sub(1f);
            t = t.blend(3f, t.compare(GT, 3f));
            // The logarithm of erfc, from 1 to 4.
            FloatVector p = t.fma(8.992557E-5f, -0.0014806809f).fma(t, splat(0.009452441f));
            p = p.fma(t, splat(-0.041262165f)).fma(t, splat(-0.8431724f));
            store(out, i, p.fma(t, splat(-2.6389627f)).fma(t, splat(-1.8496056f)));
        }
        exp(out, out, n);
        for (int i = 0; i < n; i += LANES) {
            FloatVector x = load(in, i).abs();
            FloatVector s = x.mul(x);
            FloatVector p = s.fma(7.920368E-5f, -8.0307614E-4f).fma(s, splat(0.005190734f));
            p = p.fma(s, splat(-0.026855126f)).fma(s, splat(0.11283618f));
            p = p.fma(s, splat(-0.3761263f)).fma(s, splat(0.12837917f));
            FloatVector y = splat(1f).sub(load(out, i)).blend(p.fma(x, x), x.compare(LT, 1f));
            storeBits(out, i, y.reinterpretAsInts().or(loadBits(in, i).and(SIGN)));
        }
    }

    private static void expOfMagnitude(long out, long in, float factor, int n) {
        for (int i = 0; i < n; i += LANES) {
            store(out, i, load(in, i).abs().mul(factor));
        }
        exp(out, out, n);
    }
}
