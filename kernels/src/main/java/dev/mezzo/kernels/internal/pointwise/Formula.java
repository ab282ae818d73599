package dev.mezzo.kernels.internal.pointwise;

import static jdk.incubator.vector.VectorOperators.XOR;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Vectors;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * An elementwise function of up to three arguments, in each {@link Domain} where it has meaning. A gradient takes the
 * result's gradient first. Comparisons give 1 or 0. Only single-pass arithmetic may write over an input.
 */
public enum Formula {
    ADD(Basic.ADD),
    SUB(Basic.SUB),
    MUL(Basic.MUL),
    DIV(Basic.DIV),
    MUL_ADD(Basic.MUL_ADD),
    MAX(Basic.MAX),
    MIN(Basic.MIN),
    NEG(Basic.NEG),
    ABS(Basic.ABS),
    SQRT(Basic.SQRT),
    WHERE(Basic.WHERE),
    EQUAL(Basic.EQUAL),
    NOT_EQUAL(Basic.NOT_EQUAL),
    GREATER(Basic.GREATER),
    AT_LEAST(Basic.AT_LEAST),
    AND(1),
    OR(1),
    XOR(1),
    NOT(1),
    RELU(1),
    RELU_GRADIENT(1),
    BINADE(1),
    SIGN(1),
    FLOOR(1),
    CEIL(1),
    ROUND(1),
    CLAMP(1),
    IS_FINITE(1),

    /** Whether a is above b and below c. */
    BETWEEN(1),

    /** The product of b and c where a is true, and zero elsewhere. */
    SCALED_WHERE(1),

    /** The value b where a is positive, and b times c elsewhere. */
    LEAKY(1),

    /** The Huber loss of a against b, which is linear beyond a distance of c. */
    HUBER(1),

    /** The cross-entropy of a logit a, whose true share weighs b and whose false share c. */
    BINARY_ENTROPY(4),
    BINARY_ENTROPY_SLOPE(4),

    EXP(2),
    RSQRT(4),
    FLOOR_DIV(4),
    REMAINDER(4),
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
    ELU(4),
    ELU_GRADIENT(4),
    SOFTPLUS(4),
    SOFTPLUS_GRADIENT(4),
    LOG1P(4),
    EXPM1(4),

    SIN(4),
    COS(4),
    TAN(4),
    /** The angle of the point (b, a). */
    ATAN2(4),
    POW(8),
    POW_BASE_GRADIENT(8),
    POW_EXPONENT_GRADIENT(8),

    /** As {@link #POW}, where all exponents are one number. */
    POW_NUMBER(4),
    POW_NUMBER_GRADIENT(4);

    /** The bytes of spare memory that a formula may need for each element. */
    static final int SPARE_BYTES = 4 * Double.BYTES;

    /** The time per element, roughly, in additions. */
    final int cost;

    private final @Nullable Basic basic;

    Formula(int cost) {
        this.cost = cost;
        this.basic = null;
    }

    Formula(Basic basic) {
        this.cost = 1;
        this.basic = basic;
    }

    /** Returns the domain in which this formula handles values of a dtype. */
    public Domain domainFor(DType arithmetic) {
        return this == AND || this == OR || this == XOR || this == NOT ? Domain.BOOL : Domain.of(arithmetic);
    }

    /** Reads all three inputs, whether the formula has them or not, and may write whole vectors. */
    public void apply(Domain domain, long out, long a, long b, long c, long spare, int n) {
        if (domain == Domain.FLOAT) {
            floats(out, a, b, c, spare, n);
            if (mayLeaveGaps() && Vectors.anyNan(out, n)) {
                repair(out, a, b, c, n);
            }
        } else if (domain == Domain.DOUBLE) {
            doubles(out, a, b, c, n);
        } else if (domain == Domain.BOOL) {
            Logic.apply(this, out, a, b, n);
        } else if (basic != null) {
            Longs.apply(basic, out, a, b, c, n);
        } else {
            for (int i = 0; i < n; i++) {
                Raw.setLong(out, i, Longs.of(this, Raw.getLong(a, i), Raw.getLong(b, i), Raw.getLong(c, i)));
            }
        }
    }

    /** Folds some evenly spaced runs of f64 or i64 into one, in order. The result may be the first run. */
    public void foldRuns(Domain domain, long out, long first, long step, int runs, int n) {
        if (domain == Domain.DOUBLE) {
            Doubles.foldRuns(Objects.requireNonNull(basic), out, first, step, runs, n);
        } else {
            Longs.foldRuns(Objects.requireNonNull(basic), out, first, step, runs, n);
        }
    }

    boolean isBasic() {
        return basic != null;
    }

    /** Tells whether every result is 1 or 0. */
    boolean givesTruth() {
        return switch (this) {
            case EQUAL, NOT_EQUAL, GREATER, AT_LEAST, BETWEEN, IS_FINITE -> true;
            default -> false;
        };
    }

    /** Tells whether the f32 loop gives NaN for some rare arguments, which are then worked out one by one. */
    private boolean mayLeaveGaps() {
        return switch (this) {
            case SIN, COS, TAN, POW, POW_BASE_GRADIENT, POW_EXPONENT_GRADIENT, POW_NUMBER, POW_NUMBER_GRADIENT -> true;
            default -> false;
        };
    }

    private void repair(long out, long a, long b, long c, int n) {
        for (int i = 0; i < n; i++) {
            if (Float.isNaN(Raw.getFloat(out, i))) {
                Raw.setFloat(
                        out, i, (float) Doubles.of(this, Raw.getFloat(a, i), Raw.getFloat(b, i), Raw.getFloat(c, i)));
            }
        }
    }

    private void doubles(long out, long a, long b, long c, int n) {
        if (basic != null) {
            Doubles.apply(basic, out, a, b, c, n);
        } else if (this == EXP) {
            Elementary.exp(out, a, n);
        } else if (this == LOG) {
            Elementary.log(out, a, n);
        } else {
            for (int i = 0; i < n; i++) {
                Raw.setDouble(out, i, Doubles.of(this, Raw.getDouble(a, i), Raw.getDouble(b, i), Raw.getDouble(c, i)));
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
            case TANH_GRADIENT -> ActivationLoops.sigmoidGradient(out, a, b, 2, n);
            case SIGMOID_GRADIENT -> ActivationLoops.sigmoidGradient(out, a, b, 1, n);
            case EXP -> Exponential.exp(out, a, n);
            case LOG -> Functions.log(out, a, n);
            case TANH -> Functions.tanh(out, a, n);
            case SIGMOID -> Functions.sigmoid(out, a, n);
            case ERF -> Functions.erf(out, a, n);
            case GELU -> ActivationLoops.gelu(out, a, spare, n);
            case GELU_GRADIENT -> ActivationLoops.geluGradient(out, a, b, spare, n);
            case GELU_TANH -> ActivationLoops.geluTanh(out, a, spare, n);
            case GELU_TANH_GRADIENT -> ActivationLoops.geluTanhGradient(out, a, b, spare, n);
            case SILU -> ActivationLoops.silu(out, a, n);
            case SILU_GRADIENT -> ActivationLoops.siluGradient(out, a, b, n);
            case SIGN -> StepFunctions.sign(out, a, n);
            case FLOOR, CEIL -> StepFunctions.floor(out, a, this == FLOOR ? 1 : -1, n);
            case ROUND -> StepFunctions.round(out, a, n);
            case CLAMP -> Vectors.clamp(out, a, b, c, n);
            case BETWEEN -> Vectors.between(out, a, b, c, n);
            case IS_FINITE -> Vectors.isFinite(out, a, n);
            case SCALED_WHERE -> Vectors.scaledWhere(out, a, b, c, n);

            case LEAKY -> ActivationLoops.leaky(out, a, b, c, n);
            case ELU -> ActivationLoops.elu(out, a, b, spare, n);
            case ELU_GRADIENT -> ActivationLoops.eluGradient(out, a, b, c, n);
            case SOFTPLUS -> ActivationLoops.softplus(out, a, spare, n);
            case SOFTPLUS_GRADIENT -> ActivationLoops.softplusGradient(out, a, b, n);
            case HUBER -> Losses.huber(out, a, b, c, n);
            case BINARY_ENTROPY -> Losses.binaryEntropy(out, a, b, c, spare, n);
            case BINARY_ENTROPY_SLOPE -> Losses.binaryEntropySlope(out, a, b, c, spare, n);
            case ATAN2 -> Arctangent.angle(out, a, b, n);
            case RSQRT -> Functions.rsqrt(out, a, n);
            case LOG1P -> Functions.log1p(out, a, spare, n);
            case EXPM1 -> Functions.expm1(out, a, spare, n);
            case SIN, COS -> Functions.sine(out, a, this == COS, spare, n);
            case TAN -> Functions.tangent(out, a, spare, n);
            case POW, POW_NUMBER -> Powers.power(out, a, b, this == POW_NUMBER, spare, n);
            case POW_BASE_GRADIENT, POW_NUMBER_GRADIENT ->
                Powers.baseGradient(out, a, b, c, this == POW_NUMBER_GRADIENT, spare, n);
            case POW_EXPONENT_GRADIENT -> new Powers(b, c, spare, n).exponentGradient(out, a);
            case AND, OR, XOR, NOT -> throw new AssertionError(this);
        }
    }
}
