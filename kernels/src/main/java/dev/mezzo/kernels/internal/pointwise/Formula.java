package dev.mezzo.kernels.internal.pointwise;

import static dev.mezzo.kernels.internal.pointwise.Activations.GATE_CUBIC;
import static dev.mezzo.kernels.internal.pointwise.Activations.GATE_LINEAR;
import static dev.mezzo.kernels.internal.pointwise.Activations.INVERSE_SQRT_2PI;
import static jdk.incubator.vector.VectorOperators.MAX;
import static jdk.incubator.vector.VectorOperators.MIN;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Vectors;

/**
 * An elementwise function of up to three arguments, in each {@link Domain} where it has meaning. A gradient takes the
 * result's gradient first. Comparisons give 1 or 0. Only single-pass arithmetic may write over an input.
 */
public enum Formula {
    ADD(1),
    SUB(1),
    MUL(1),
    DIV(1),
    MUL_ADD(1),
    MAX(1),
    MIN(1),
    NEG(1),
    ABS(1),
    SQRT(1),
    RELU(1),
    RELU_GRADIENT(1),
    WHERE(1),
    EQUAL(1),
    NOT_EQUAL(1),
    GREATER(1),
    AT_LEAST(1),
    BINADE(1),
    FLOOR_DIV(4),
    REMAINDER(4),
    EXP(2),
    LOG(4),
    TANH(4),
    TANH_GRADIENT(4),
    SIGMOID(4),
    SIGMOID_GRADIENT(4),
    ERF(4),
    GELU(4),
    GELU_GRADIENT(4),
    GELU_TANH(4),
    GELU_TANH_GRADIENT(4),
    SILU(4),
    SILU_GRADIENT(4),
    // The rest have no f32 loop: they are evaluated in f64, and rounded once.
    SIGN(Formula.SCALAR_COST),
    FLOOR(Formula.SCALAR_COST),
    CEIL(Formula.SCALAR_COST),
    ROUND(Formula.SCALAR_COST),
    RSQRT(Formula.SCALAR_COST),
    POW(Formula.SCALAR_COST),
    POW_BASE_GRADIENT(Formula.SCALAR_COST),
    POW_EXPONENT_GRADIENT(Formula.SCALAR_COST),
    LOG1P(Formula.SCALAR_COST),
    EXPM1(Formula.SCALAR_COST),
    SIN(Formula.SCALAR_COST),
    COS(Formula.SCALAR_COST);

    private static final int SCALAR_COST = 32;

    /** The time per element, roughly, in additions. */
    final int cost;

    Formula(int cost) {
        this.cost = cost;
    }

    Domain domainFor(DType arithmetic) {
        Domain domain = Domain.of(arithmetic);
        return domain == Domain.FLOAT && cost == SCALAR_COST ? Domain.DOUBLE : domain;
    }

    public void apply(Domain domain, long out, long a, long b, long c, long spare, int n) {
        switch (domain) {
            case FLOAT -> floats(out, a, b, c, spare, n);
            case DOUBLE -> {
                for (int i = 0; i < n; i++) {
                    Raw.setDouble(out, i, real(Raw.getDouble(a, i), Raw.getDouble(b, i), Raw.getDouble(c, i)));
                }
            }
            case LONG -> {
                for (int i = 0; i < n; i++) {
                    Raw.setLong(out, i, whole(Raw.getLong(a, i), Raw.getLong(b, i), Raw.getLong(c, i)));
                }
            }
        }
    }

    private void floats(long out, long a, long b, long c, long spare, int n) {
        switch (this) {
            case ADD -> Vectors.add(out, a, b, n);
            case SUB -> Vectors.sub(out, a, b, n);
            case MUL -> Vectors.mul(out, a, b, n);
            case DIV -> Vectors.div(out, a, b, n);
            case MUL_ADD -> Vectors.fma(out, a, b, c, n);
            case MAX -> Vectors.max(out, a, b, n);
            case MIN -> Vectors.min(out, a, b, n);
            case NEG -> Vectors.scale(out, a, -1f, n);
            case ABS -> Vectors.abs(out, a, n);
            case SQRT -> Vectors.sqrt(out, a, n);
            case RELU -> Vectors.relu(out, a, n);
            case RELU_GRADIENT -> Vectors.reluGradient(out, a, b, n);
            case WHERE -> Vectors.where(out, a, b, c, n);
            case EQUAL -> Vectors.equal(out, a, b, n);
            case NOT_EQUAL -> Vectors.notEqual(out, a, b, n);
            case GREATER -> Vectors.greater(out, a, b, n);
            case AT_LEAST -> Vectors.atLeast(out, a, b, n);
            case BINADE -> Vectors.binade(out, a, n);
            case FLOOR_DIV -> FloorDivision.divide(out, spare, a, b, n);
            case REMAINDER -> FloorDivision.divide(spare, out, a, b, n);
            case TANH_GRADIENT -> Activations.sigmoidGradient(out, a, b, 2, n);
            case SIGMOID_GRADIENT -> Activations.sigmoidGradient(out, a, b, 1, n);
            case EXP -> Exponential.exp(out, a, n);
            case LOG -> Functions.log(out, a, n);
            case TANH -> Functions.tanh(out, a, n);
            case SIGMOID -> Functions.sigmoid(out, a, n);
            case ERF -> Functions.erf(out, a, n);
            case GELU -> Activations.gelu(out, a, spare, n);
            case GELU_GRADIENT -> Activations.geluGradient(out, a, b, spare, n);
            case GELU_TANH -> Activations.geluTanh(out, a, spare, n);
            case GELU_TANH_GRADIENT -> Activations.geluTanhGradient(out, a, b, spare, n);
            case SILU -> Activations.silu(out, a, n);
            case SILU_GRADIENT -> Activations.siluGradient(out, a, b, n);
            default -> throw new AssertionError(this);
        }
    }

    private double real(double a, double b, double c) {
        return switch (this) {
            case ADD -> a + b;
            case SUB -> a - b;
            case MUL -> a * b;
            case DIV -> a / b;
            case MUL_ADD -> Math.fma(a, b, c);
            case MAX -> Math.max(a, b);
            case MIN -> Math.min(a, b);
            case NEG -> -a;
            case ABS -> Math.abs(a);
            case SQRT -> Math.sqrt(a);
            case RELU -> a <= 0 ? 0 : a;
            case RELU_GRADIENT -> b <= 0 ? 0 : a;
            case WHERE -> a != 0 ? b : c;
            case EQUAL -> a == b ? 1 : 0;
            case NOT_EQUAL -> a != b ? 1 : 0;
            case GREATER -> a > b ? 1 : 0;
            case AT_LEAST -> a >= b ? 1 : 0;
            case BINADE ->
                a == 0 || !Double.isFinite(a) ? 1 : Math.scalb(1.0, Math.max(Math.getExponent(a), Double.MIN_EXPONENT));
            case FLOOR_DIV -> FloorDivision.quotient(a, b);
            case REMAINDER -> FloorDivision.remainder(a, b);
            case TANH_GRADIENT -> a * (4 * sigmoid(2 * b) * sigmoid(-2 * b));
            case SIGMOID_GRADIENT -> a * (sigmoid(b) * sigmoid(-b));
            case EXP -> StrictMath.exp(a);
            case LOG -> StrictMath.log(a);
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
            case POW -> StrictMath.pow(a, b);
            case POW_BASE_GRADIENT -> c == 0 ? 0 : a * times(c, StrictMath.pow(b, c - 1));
            case POW_EXPONENT_GRADIENT -> b == 0 && c >= 0 ? 0 : a * times(StrictMath.log(b), StrictMath.pow(b, c));
            case LOG1P -> StrictMath.log1p(a);
            case EXPM1 -> StrictMath.expm1(a);
            case SIN -> StrictMath.sin(a);
            case COS -> StrictMath.cos(a);
        };
    }

    private long whole(long a, long b, long c) {
        return switch (this) {
            case ADD -> a + b;
            case SUB -> a - b;
            case MUL -> a * b;
            case MUL_ADD -> a * b + c;
            case MAX -> Math.max(a, b);
            case MIN -> Math.min(a, b);
            case NEG -> -a;
            case ABS -> Math.abs(a);
            case RELU -> Math.max(a, 0);
            case WHERE -> a != 0 ? b : c;
            case EQUAL -> a == b ? 1 : 0;
            case NOT_EQUAL -> a != b ? 1 : 0;
            case GREATER -> a > b ? 1 : 0;
            case AT_LEAST -> a >= b ? 1 : 0;
            case SIGN -> Long.signum(a);
            case FLOOR, CEIL, ROUND -> a;
            case POW -> power(a, b);
            // The caller refuses a divisor of zero, which another thread may still have written since.
            case FLOOR_DIV -> b == 0 ? 0 : Math.floorDiv(a, b);
            case REMAINDER -> b == 0 ? 0 : Math.floorMod(a, b);
            default -> throw new AssertionError(this);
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

    /** Wraps on overflow. A negative exponent truncates the exact result. */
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
