package dev.mezzo.kernels.internal.pointwise;

import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.load;
import static dev.mezzo.kernels.internal.simd.Simd.loadBits;
import static dev.mezzo.kernels.internal.simd.Simd.store;
import static jdk.incubator.vector.VectorOperators.GE;
import static jdk.incubator.vector.VectorOperators.GT;
import static jdk.incubator.vector.VectorOperators.LT;

import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Simd;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.VectorMask;
import jdk.incubator.vector.VectorOperators;

/** Python's {@code //} and {@code %}: the exact quotient rounded down, and what it leaves, with the divisor's sign. */
final class FloorDivision {
    /** Adding this and taking it away again rounds a float below {@link #SMALL} to a whole number. */
    private static final float ROUNDER = 0x1.8p23f;

    private static final float SMALL = 0x1p22f;
    private static final int SIGN = Integer.MIN_VALUE;

    private FloorDivision() {}

    static double remainder(double a, double b) {
        double truncated = a % b;
        return truncated == 0 ? Math.copySign(0, b) : (truncated < 0) != (b < 0) ? truncated + b : truncated;
    }

    static double quotient(double a, double b) {
        if (b == 0) {
            return a / b;
        }
        double truncated = a % b;
        double whole = Math.rint((a - truncated) / b) - (truncated != 0 && (truncated < 0) != (b < 0) ? 1 : 0);
        return Math.copySign(whole, a / b);
    }

    /** Writes both results for whole vectors of f32. Neither is an input. */
    static void divide(long quotients, long remainders, long a, long b, int n) {
        estimate(quotients, a, b, n);
        if (correct(quotients, remainders, a, b, n)) {
            return;
        }
        for (int i = 0; i < n; i++) {
            if (!(Math.abs(Raw.getFloat(quotients, i)) < SMALL - 2 && Float.isFinite(Raw.getFloat(remainders, i)))) {
                Raw.setFloat(quotients, i, (float) quotient(Raw.getFloat(a, i), Raw.getFloat(b, i)));
                Raw.setFloat(remainders, i, (float) remainder(Raw.getFloat(a, i), Raw.getFloat(b, i)));
            }
        }
    }

    /** Rounds down the rounded quotient, which gives the right one or the next above. */
    private static void estimate(long quotients, long a, long b, int n) {
        for (int i = 0; i < n; i += LANES) {
            FloatVector ratio = load(a, i).div(load(b, i));
            FloatVector nearest = ratio.add(ROUNDER).sub(ROUNDER);
            store(quotients, i, nearest.blend(nearest.sub(1f), nearest.compare(GT, ratio)));
        }
    }

    /** Tells whether all results are right, which they are where the quotient is small and the operands are finite. */
    private static boolean correct(long quotients, long remainders, long a, long b, int n) {
        IntVector largest = IntVector.zero(Simd.INTS);
        for (int i = 0; i < n; i += LANES) {
            FloatVector q = load(quotients, i);
            FloatVector divisor = load(b, i);
            IntVector sign = loadBits(b, i).and(SIGN);
            FloatVector r = q.neg().fma(divisor, load(a, i));
            VectorMask<Float> tooFar = r.reinterpretAsInts()
                    .lanewise(VectorOperators.XOR, sign)
                    .reinterpretAsFloats()
                    .compare(LT, 0f);
            // Zero times the remainder is NaN if that is not finite.
            largest = largest.max(r.fma(Simd.splat(0f), q).reinterpretAsInts().and(~SIGN));
            IntVector whole = q.blend(q.sub(1f), tooFar).reinterpretAsInts().and(~SIGN);
            Simd.storeBits(quotients, i, whole.or(loadBits(a, i).and(SIGN).lanewise(VectorOperators.XOR, sign)));
            Simd.storeBits(
                    remainders,
                    i,
                    r.blend(r.add(divisor), tooFar)
                            .reinterpretAsInts()
                            .and(~SIGN)
                            .or(sign));
        }
        return !largest.compare(GE, Float.floatToRawIntBits(SMALL - 2)).anyTrue();
    }
}
