package dev.mezzo.kernels.internal.pointwise;

import static dev.mezzo.kernels.internal.simd.Simd.LONGS;
import static dev.mezzo.kernels.internal.simd.Simd.WIDE_LANES;
import static dev.mezzo.kernels.internal.simd.Simd.loadLongs;
import static dev.mezzo.kernels.internal.simd.Simd.storeLongs;
import static jdk.incubator.vector.VectorOperators.GE;
import static jdk.incubator.vector.VectorOperators.GT;
import static jdk.incubator.vector.VectorOperators.NE;

import dev.mezzo.core.internal.Layout;
import dev.mezzo.kernels.internal.simd.Inline;
import dev.mezzo.kernels.internal.simd.PerConstant;
import jdk.incubator.vector.LongVector;

/** Each {@link Formula} that integers have, in i64. Results wrap on overflow. */
final class Longs {
    private Longs() {}

    @PerConstant
    static void apply(Basic formula, long out, long a, long b, long c, int n) {
        for (int i = 0; i < n; i += WIDE_LANES) {
            storeLongs(out, i, of(formula, loadLongs(a, i), loadLongs(b, i), loadLongs(c, i)));
        }
    }

    @PerConstant
    static void foldRuns(Basic formula, long out, long first, long step, int runs, int n) {
        for (int i = 0; i < n; i += WIDE_LANES) {
            long run = first + 8L * i;
            LongVector folded = loadLongs(run, 0);
            for (int done = 1; done != runs; done++) {
                run += step;
                folded = of(formula, folded, loadLongs(run, 0), folded);
            }
            storeLongs(out, i, folded);
        }
    }

    @Inline
    private static LongVector of(Basic formula, LongVector x, LongVector y, LongVector z) {
        LongVector zero = LongVector.zero(LONGS);
        if (formula == Basic.ADD) {
            return x.add(y);
        } else if (formula == Basic.SUB) {
            return x.sub(y);
        } else if (formula == Basic.MUL) {
            return x.mul(y);
        } else if (formula == Basic.MAX) {
            return x.max(y);
        } else if (formula == Basic.MIN) {
            return x.min(y);
        } else if (formula == Basic.NEG) {
            return x.neg();
        } else if (formula == Basic.ABS) {
            return x.abs();
        } else if (formula == Basic.MUL_ADD) {
            return x.mul(y).add(z);
        } else if (formula == Basic.WHERE) {
            return z.blend(y, x.compare(NE, 0));
        } else if (formula == Basic.EQUAL) {
            return zero.blend(1, x.eq(y));
        } else if (formula == Basic.NOT_EQUAL) {
            return zero.blend(1, x.compare(NE, y));
        } else if (formula == Basic.GREATER) {
            return zero.blend(1, x.compare(GT, y));
        }
        return zero.blend(1, x.compare(GE, y));
    }

    /** Serves the formulas that are not {@link Basic}. */
    static long of(Formula formula, long a, long b, long c) {
        return switch (formula) {
            case RELU -> Math.max(a, 0);
            case CLAMP -> Math.min(Math.max(a, b), c);
            case SIGN -> Long.signum(a);
            case FLOOR, CEIL, ROUND -> a;
            case POW, POW_NUMBER -> power(a, b);
            // The caller refuses a divisor of zero, which another thread may still have written since.
            case FLOOR_DIV -> b == 0 ? 0 : floorDiv(a, b);
            case REMAINDER -> b == 0 ? 0 : a - b * floorDiv(a, b);
            default -> throw new AssertionError(formula);
        };
    }

    private static long floorDiv(long a, long b) {
        return (a | b) >= 0 ? Layout.quotient(a, b) : Math.floorDiv(a, b);
    }

    /** A negative exponent truncates the exact result. */
    private static long power(long base, long exponent) {
        if (exponent < 0 && Math.abs(base) != 1) {
            return 0;
        }
        long result = 1;
        long square = base;
        for (long bits = exponent; bits != 0; bits >>>= 1, square *= square) {
            result *= (bits & 1) == 1 ? square : 1;
        }
        return result;
    }
}
