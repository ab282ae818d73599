package dev.mezzo.kernels.internal.pointwise;

import static dev.mezzo.kernels.internal.pointwise.ActivationLoops.GATE_CUBIC;
import static dev.mezzo.kernels.internal.pointwise.ActivationLoops.GATE_LINEAR;
import static dev.mezzo.kernels.internal.pointwise.ActivationLoops.INVERSE_SQRT_2PI;
import static dev.mezzo.kernels.internal.simd.Simd.WIDE_LANES;
import static dev.mezzo.kernels.internal.simd.Simd.loadDoubles;
import static dev.mezzo.kernels.internal.simd.Simd.storeDoubles;
import static dev.mezzo.kernels.internal.simd.Simd.wide;
import static jdk.incubator.vector.VectorOperators.GE;
import static jdk.incubator.vector.VectorOperators.GT;
import static jdk.incubator.vector.VectorOperators.NE;

import dev.mezzo.kernels.internal.simd.Inline;
import dev.mezzo.kernels.internal.simd.PerConstant;
import jdk.incubator.vector.DoubleVector;

/** Each {@link Formula} in f64: what it means for one element, and loops over whole vectors for the common ones. */
final class Doubles {
    private Doubles() {}

    @PerConstant
    static void apply(Basic formula, long out, long a, long b, long c, int n) {
        for (int i = 0; i < n; i += WIDE_LANES) {
            storeDoubles(out, i, of(formula, loadDoubles(a, i), loadDoubles(b, i), loadDoubles(c, i)));
        }
    }

    @PerConstant
    static void foldRuns(Basic formula, long out, long first, long step, int runs, int n) {
        for (int i = 0; i < n; i += WIDE_LANES) {
            long run = first + 8L * i;
            DoubleVector folded = loadDoubles(run, 0);
            for (int done = 1; done != runs; done++) {
                run += step;
                folded = of(formula, folded, loadDoubles(run, 0), folded);
            }
            storeDoubles(out, i, folded);
        }
    }

    @Inline
    private static DoubleVector of(Basic formula, DoubleVector x, DoubleVector y, DoubleVector z) {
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
        } else if (formula == Basic.DIV) {
            return x.div(y);
        } else if (formula == Basic.MUL_ADD) {
            return x.fma(y, z);
        } else if (formula == Basic.SQRT) {
            return x.sqrt();
        } else if (formula == Basic.WHERE) {
            return z.blend(y, x.compare(NE, 0));
        } else if (formula == Basic.EQUAL) {
            return wide(0).blend(1, x.eq(y));
        } else if (formula == Basic.NOT_EQUAL) {
            return wide(0).blend(1, x.compare(NE, y));
        } else if (formula == Basic.GREATER) {
            return wide(0).blend(1, x.compare(GT, y));
        }
        return wide(0).blend(1, x.compare(GE, y));
    }

    /** Serves the formulas that have no vector loop in f64. */
    static double of(Formula formula, double a, double b, double c) {
        return switch (formula) {
            case RELU -> a <= 0 ? 0 : a;
            case RELU_GRADIENT -> b <= 0 ? 0 : a;
            case BINADE ->
                a == 0 || !Double.isFinite(a) ? 1 : Math.scalb(1.0, Math.max(Math.getExponent(a), Double.MIN_EXPONENT));
            case FLOOR_DIV -> FloorDivision.quotient(a, b);
            case REMAINDER -> FloorDivision.remainder(a, b);
            case TANH_GRADIENT -> a * (4 * sigmoid(2 * b) * sigmoid(-2 * b));
            case SIGMOID_GRADIENT -> a * (sigmoid(b) * sigmoid(-b));
            case TANH -> StrictMath.tanh(a);
            case SIGMOID -> sigmoid(a);
            case ERF -> Erf.erf(a);
            case GELU -> times(a, normalCdf(a));
            case GELU_GRADIENT -> a * (normalCdf(b) + times(b * INVERSE_SQRT_2PI, StrictMath.exp(-b * b / 2)));
            case GELU_TANH -> times(a, sigmoid(cubic(a, GATE_CUBIC)));
            case GELU_TANH_GRADIENT -> a * gateSlope(sigmoid(cubic(b, GATE_CUBIC)), cubic(b, 3 * GATE_CUBIC));
            case SILU -> times(a, sigmoid(a));
            case SILU_GRADIENT -> a * gateSlope(sigmoid(b), b);
            case SIGN -> a > 0 ? 1 : a < 0 ? -1 : 0;
            case FLOOR -> Math.floor(a);
            case CEIL -> Math.ceil(a);
            case ROUND -> Math.rint(a);
            case RSQRT -> 1 / Math.sqrt(a);
            case POW, POW_NUMBER -> StrictMath.pow(a, b);
            case POW_BASE_GRADIENT, POW_NUMBER_GRADIENT -> c == 0 ? 0 : a * times(c, StrictMath.pow(b, c - 1));
            case POW_EXPONENT_GRADIENT -> b == 0 && c >= 0 ? 0 : a * times(StrictMath.log(b), StrictMath.pow(b, c));
            case LOG1P -> StrictMath.log1p(a);
            case EXPM1 -> StrictMath.expm1(a);
            case SIN -> StrictMath.sin(a);
            case COS -> StrictMath.cos(a);
            case TAN -> StrictMath.tan(a);
            case ATAN2 -> StrictMath.atan2(a, b);
            case CLAMP -> Math.min(Math.max(a, b), c);
            case BETWEEN -> a > b && a < c ? 1 : 0;
            case IS_FINITE -> Double.isFinite(a) ? 1 : 0;
            case SCALED_WHERE -> a != 0 ? b * c : 0;

            case HUBER -> Losses.huber(a, b, c);
            case BINARY_ENTROPY -> Losses.binaryEntropy(a, b, c);
            case BINARY_ENTROPY_SLOPE -> c * sigmoid(a) - b * sigmoid(-a);
            case LEAKY -> a > 0 ? b : b * c;
            case ELU -> a > 0 ? a : StrictMath.expm1(a) * b;
            case ELU_GRADIENT -> b > 0 ? a : StrictMath.exp(b) * c * a;
            case SOFTPLUS -> a > ActivationLoops.SOFTPLUS_IS_LINEAR ? a : StrictMath.log1p(StrictMath.exp(a));
            case SOFTPLUS_GRADIENT -> b > ActivationLoops.SOFTPLUS_IS_LINEAR ? a : sigmoid(b) * a;
            default -> throw new AssertionError(formula);
        };
    }

    /** Multiplies by a factor that vanishes faster than {@code x} can grow, so that infinity times zero is zero. */
    private static double times(double x, double vanishing) {
        return (Double.isInfinite(x) && vanishing == 0 ? Math.signum(x) : x) * vanishing;
    }

    private static double sigmoid(double x) {
        double e = StrictMath.exp(-Math.abs(x));
        return (x >= 0 ? 1 : e) / (1 + e);
    }

    private static double normalCdf(double x) {
        return Erf.erfc(-x * Math.sqrt(0.5)) / 2;
    }

    private static double cubic(double x, double coefficient) {
        return x * (GATE_LINEAR + coefficient * x * x);
    }

    private static double gateSlope(double gate, double slope) {
        return gate + times(slope, gate * (1 - gate));
    }
}
