package dev.mezzo.kernels.internal.pointwise;

import static dev.mezzo.kernels.internal.simd.Simd.WIDE_LANES;
import static dev.mezzo.kernels.internal.simd.Simd.loadDoubles;
import static dev.mezzo.kernels.internal.simd.Simd.storeDoubles;
import static dev.mezzo.kernels.internal.simd.Simd.wide;
import static jdk.incubator.vector.VectorOperators.GT;
import static jdk.incubator.vector.VectorOperators.LSHL;
import static jdk.incubator.vector.VectorOperators.LSHR;
import static jdk.incubator.vector.VectorOperators.LT;
import static jdk.incubator.vector.VectorOperators.XOR;

import dev.mezzo.kernels.internal.simd.Inline;
import jdk.incubator.vector.DoubleVector;
import jdk.incubator.vector.LongVector;
import jdk.incubator.vector.VectorMask;

/** The exponential, the logarithm, the sine and the tangent over whole vectors of f64. The result may be an input. */
final class Elementary {
    /** Adding this rounds a double below 2^51 to an integer, and leaves that integer in the low bits. */
    static final double ROUNDER = 0x1.8p52;

    /** Beyond this, an angle would need more digits of pi than two doubles hold. */
    private static final double LARGEST_ANGLE = 0x1p32;

    private static final double LN2_HIGH = 0x1.62e42feep-1;
    private static final double LN2_LOW = 1.9082149292705877E-10;
    private static final double LOG2_E = 1.4426950408889634;
    private static final double PI_LOW = 1.2246467991473532E-16;
    private static final long ROOT_OF_HALF = 0x3FE6A09E667F3BCDL;
    private static final long ONE = 0x3FF0000000000000L;

    private Elementary() {}

    /** Within 1 ULP. */
    static void exp(long out, long in, int n) {
        for (int i = 0; i < n; i += WIDE_LANES) {
            DoubleVector x = within(loadDoubles(in, i), -746, 710);
            DoubleVector rounded = x.fma(LOG2_E, ROUNDER + 2 * 1023);
            DoubleVector y = growth(x, rounded.sub(ROUNDER + 2 * 1023)).add(1);
            // The power of two is applied in halves, so that each is a normal number.
            LongVector biased = rounded.reinterpretAsLongs().and(0xFFF);
            LongVector half = biased.lanewise(LSHR, 1);
            storeDoubles(out, i, y.mul(powerOfTwo(half)).mul(powerOfTwo(biased.sub(half))));
        }
    }

    /** For results that are rounded to f32. */
    static void expm1(long out, long in, int n) {
        for (int i = 0; i < n; i += WIDE_LANES) {
            DoubleVector x = within(loadDoubles(in, i), -40, 90);
            DoubleVector rounded = x.fma(LOG2_E, ROUNDER + 1023);
            DoubleVector power = powerOfTwo(rounded.reinterpretAsLongs());
            storeDoubles(
                    out,
                    i,
                    power.fma(growth(x, rounded.sub(ROUNDER + 1023)), power.sub(1))
                            .blend(x, x.eq(0)));
        }
    }

    @Inline
    private static DoubleVector within(DoubleVector x, double least, double most) {
        return x.blend(least, x.compare(LT, least)).blend(most, x.compare(GT, most));
    }

    @Inline
    private static DoubleVector powerOfTwo(LongVector biased) {
        return biased.lanewise(LSHL, 52).reinterpretAsDoubles();
    }

    /** Returns e^r - 1 for r = x - k ln 2. Even and odd powers go apart, which halves the chain of dependent results. */
    @Inline
    private static DoubleVector growth(DoubleVector x, DoubleVector k) {
        DoubleVector high = k.fma(wide(-LN2_HIGH), x);
        DoubleVector low = k.mul(-LN2_LOW);
        DoubleVector r = high.add(low);
        DoubleVector s = r.mul(r);
        DoubleVector even = s.fma(2.0914774745970658E-9, 2.7557273405637173E-7).fma(s, wide(2.4801587325769872E-5));
        DoubleVector odd = s.fma(2.510521604623924E-8, 2.7557255402509297E-6).fma(s, wide(1.984126987481881E-4));
        even = even.fma(s, wide(0.0013888888888883666)).fma(s, wide(0.04166666666666667));
        odd = odd.fma(s, wide(0.008333333333326136)).fma(s, wide(0.1666666666666667));
        return even.fma(r, odd).fma(r, wide(0.5)).fma(s, low).add(high);
    }

    /** Within 1 ULP. */
    static void log(long out, long in, int n) {
        for (int i = 0; i < n; i += WIDE_LANES) {
            DoubleVector x = loadDoubles(in, i);
            VectorMask<Double> subnormal = x.compare(LT, Double.MIN_NORMAL);
            LongVector bits = x.blend(x.mul(0x1p52), subnormal).reinterpretAsLongs();
            LongVector biased = exponent(bits);
            DoubleVector f = bits.sub(biased.lanewise(LSHL, 52))
                    .add(ONE)
                    .reinterpretAsDoubles()
                    .sub(1);
            DoubleVector k = unbiased(biased);
            storeDoubles(out, i, withSpecialValues(logarithm(f, k.blend(k.sub(52), subnormal)), x));
        }
    }

    /** For inputs that are f32 values. */
    static void log1p(long out, long in, int n) {
        for (int i = 0; i < n; i += WIDE_LANES) {
            DoubleVector x = loadDoubles(in, i);
            DoubleVector sum = x.add(1);
            LongVector biased = exponent(sum.reinterpretAsLongs());
            DoubleVector scale = powerOfTwo(biased.neg().add(2 * 1023));
            DoubleVector y = logarithm(x.fma(scale, scale.sub(1)), unbiased(biased));
            storeDoubles(out, i, withSpecialValues(y, sum).blend(x, x.eq(0)));
        }
    }

    /** Returns k + 1023, for a number 2^k (1 + f) with 1 + f between the square roots of a half and two. */
    @Inline
    private static LongVector exponent(LongVector bits) {
        return bits.add(ONE - ROOT_OF_HALF).lanewise(LSHR, 52);
    }

    @Inline
    private static DoubleVector unbiased(LongVector biased) {
        return biased.or(0x4330000000000000L).reinterpretAsDoubles().sub(0x1p52 + 1023);
    }

    /** Returns the logarithm of 2^k (1 + f), by the series of 2 atanh(s) with s = f / (2 + f). */
    @Inline
    private static DoubleVector logarithm(DoubleVector f, DoubleVector k) {
        DoubleVector s = f.div(f.add(2));
        DoubleVector z = s.mul(s);
        DoubleVector p = z.fma(0.14616576421644387, 0.15331711346672997).fma(z, wide(0.18182889433757515));
        p = p.fma(z, wide(0.22222211130560726)).fma(z, wide(0.28571428626001427));
        p = p.fma(z, wide(0.3999999999989945)).fma(z, wide(0.666666666666667));
        DoubleVector halfSquare = f.mul(f).mul(0.5);
        return k.fma(
                wide(LN2_HIGH),
                s.fma(p.fma(z, halfSquare), k.mul(LN2_LOW)).sub(halfSquare).add(f));
    }

    @Inline
    private static DoubleVector withSpecialValues(DoubleVector logarithm, DoubleVector of) {
        return of.blend(logarithm, of.compare(LT, Double.POSITIVE_INFINITY))
                .blend(Double.NaN, of.compare(LT, 0))
                .blend(Double.NEGATIVE_INFINITY, of.eq(0));
    }

    /** For results that are rounded to f32, by Lambert's continued fraction. An angle that is too large gives NaN. */
    static void tangent(long out, long in, int n) {
        for (int i = 0; i < n; i += WIDE_LANES) {
            DoubleVector x = loadDoubles(in, i);
            DoubleVector rounded = x.fma(2 / Math.PI, ROUNDER);
            DoubleVector quarters = rounded.sub(ROUNDER);
            DoubleVector r = quarters.fma(wide(-PI_LOW / 2), quarters.fma(wide(-Math.PI / 2), x));
            DoubleVector z = r.mul(r);
            DoubleVector up =
                    z.fma(-1, 378).fma(z, wide(-17325)).fma(z, wide(135135)).mul(r);
            DoubleVector down = z.fma(-28, 3150).fma(z, wide(-62370)).fma(z, wide(135135));
            // A quarter turn further on, the tangent is minus the inverse.
            VectorMask<Double> odd = rounded.reinterpretAsLongs()
                    .and(1)
                    .lanewise(LSHL, 62)
                    .reinterpretAsDoubles()
                    .compare(GT, 0);
            DoubleVector y = up.blend(down.neg(), odd).div(down.blend(up, odd));
            storeDoubles(out, i, y.blend(Double.NaN, x.abs().compare(GT, LARGEST_ANGLE)));
        }
    }

    /** Writes the sine, or the cosine, within a few ULP. An angle that is too large gives NaN. */
    static void sine(long out, long in, boolean cosine, int n) {
        double phase = cosine ? 0.5 : 0;
        for (int i = 0; i < n; i += WIDE_LANES) {
            DoubleVector x = loadDoubles(in, i);
            DoubleVector rounded = x.fma(1 / Math.PI, phase).add(ROUNDER);
            DoubleVector turns = rounded.sub(ROUNDER).sub(phase);
            DoubleVector r = turns.fma(wide(-PI_LOW), turns.fma(wide(-Math.PI), x));
            DoubleVector z = r.mul(r);
            DoubleVector p =
                    z.fma(2.731441604451164E-15, -7.643970043159376E-13).fma(z, wide(1.6058977304519656E-10));
            p = p.fma(z, wide(-2.5052107616873647E-8)).fma(z, wide(2.7557319219162273E-6));
            p = p.fma(z, wide(-1.9841269841254971E-4)).fma(z, wide(0.008333333333333316));
            DoubleVector y =
                    p.fma(z, wide(-0.16666666666666666)).fma(z, wide(1)).mul(r);
            y = y.reinterpretAsLongs()
                    .lanewise(XOR, rounded.reinterpretAsLongs().lanewise(LSHL, 63))
                    .reinterpretAsDoubles();
            storeDoubles(out, i, y.blend(Double.NaN, x.abs().compare(GT, LARGEST_ANGLE)));
        }
    }
}
