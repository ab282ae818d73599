package dev.mezzo.kernels.internal.pointwise;

import static dev.mezzo.kernels.internal.pointwise.Exponential.LN2_HIGH;
import static dev.mezzo.kernels.internal.pointwise.Exponential.LN2_LOW;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.load;
import static dev.mezzo.kernels.internal.simd.Simd.loadBits;
import static dev.mezzo.kernels.internal.simd.Simd.splat;
import static dev.mezzo.kernels.internal.simd.Simd.store;
import static dev.mezzo.kernels.internal.simd.Simd.storeBits;
import static jdk.incubator.vector.VectorOperators.ASHR;
import static jdk.incubator.vector.VectorOperators.GE;
import static jdk.incubator.vector.VectorOperators.GT;
import static jdk.incubator.vector.VectorOperators.I2F;
import static jdk.incubator.vector.VectorOperators.LSHL;
import static jdk.incubator.vector.VectorOperators.LT;

import dev.mezzo.kernels.internal.cast.WideCodec;
import dev.mezzo.kernels.internal.simd.Simd;
import dev.mezzo.kernels.internal.simd.Vectors;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.VectorMask;

/**
 * Elementary functions over whole vectors of f32, each within 2 ULP and with the JDK's special values. They use our
 * own minimax polynomials, because the Vector API's functions change bits when C2 takes over.
 *
 * <p>They run as short passes over the tile, which the CPU overlaps better than one long chain of results. They keep
 * their intermediates in {@code out}, which must therefore not be the input.
 */
final class Functions {
    private static final int SIGN = 0x80000000;

    private Functions() {}

    static void log(long out, long in, int n) {
        for (int i = 0; i < n; i += LANES) {
            FloatVector x = load(in, i);
            VectorMask<Float> subnormal = x.compare(LT, Float.MIN_NORMAL);
            // Splits x into 2^k (1 + f), with 1 + f between the square roots of a half and two.
            IntVector bits = x.blend(x.mul(0x1p23f), subnormal).reinterpretAsInts();
            IntVector power = bits.sub(0x3F3504F3).lanewise(ASHR, 23);
            FloatVector f =
                    bits.sub(power.lanewise(LSHL, 23)).reinterpretAsFloats().sub(1f);
            FloatVector k = (FloatVector) power.convertShape(I2F, Simd.FLOATS, 0);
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
        for (int i = 0; i < n; i += LANES) {
            FloatVector x = Vectors.magnitudeAtMost(loadBits(in, i), 10f);
            store(out, i, Exponential.ofModerate(x.add(x)));
        }
        for (int i = 0; i < n; i += LANES) {
            FloatVector x = load(in, i).abs();
            FloatVector s = x.mul(x);
            FloatVector p = s.fma(-0.005715443f, 0.020649062f).fma(s, splat(-0.053742997f));
            p = p.fma(s, splat(0.13331485f)).fma(s, splat(-0.33333284f));
            FloatVector far = splat(-2f).div(load(out, i).add(1f)).add(1f);
            FloatVector y = p.mul(s).fma(x, x).blend(far, x.compare(GE, 0.625f));
            storeBits(out, i, y.reinterpretAsInts().or(loadBits(in, i).and(SIGN)));
        }
    }

    static void sigmoid(long out, long in, int n) {
        for (int i = 0; i < n; i += LANES) {
            store(out, i, Exponential.ofNonPositive(loadBits(in, i).or(SIGN).reinterpretAsFloats()));
        }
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
        Exponential.belowPeak(out, out, 0f, n);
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

    /** One step of Newton's method takes out the roundings of the root and the division. */
    static void rsqrt(long out, long in, int n) {
        for (int i = 0; i < n; i += LANES) {
            FloatVector x = load(in, i);
            FloatVector y = splat(1f).div(x.sqrt());
            FloatVector root = x.mul(y);
            FloatVector lost = x.fma(y, root.neg());
            FloatVector minusY = y.neg();
            FloatVector residue = minusY.fma(lost, minusY.fma(root, splat(1f)));
            store(out, i, y.blend(residue.fma(y.mul(0.5f), y), root.compare(GT, 0f)));
        }
    }

    // These are worked out in f64, where they need no such care, and so need a spare tile of that.

    static void log1p(long out, long in, long spare, int n) {
        WideCodec.floatsToDoubles(in, spare, n);
        Elementary.log1p(spare, spare, n);
        WideCodec.doublesToFloats(spare, out, n);
    }

    static void expm1(long out, long in, long spare, int n) {
        WideCodec.floatsToDoubles(in, spare, n);
        Elementary.expm1(spare, spare, n);
        WideCodec.doublesToFloats(spare, out, n);
    }

    static void tangent(long out, long in, long spare, int n) {
        WideCodec.floatsToDoubles(in, spare, n);
        Elementary.tangent(spare, spare, n);
        WideCodec.doublesToFloats(spare, out, n);
    }

    static void sine(long out, long in, boolean cosine, long spare, int n) {
        WideCodec.floatsToDoubles(in, spare, n);
        Elementary.sine(spare, spare, cosine, n);
        WideCodec.doublesToFloats(spare, out, n);
    }
}
