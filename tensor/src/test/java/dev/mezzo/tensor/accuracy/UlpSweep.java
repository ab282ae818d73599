package dev.mezzo.tensor.accuracy;

import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.function.DoubleUnaryOperator;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/**
 * Measures each function's error in f32 against the bound in {@link Tensor}'s Javadoc: first while nothing is compiled,
 * and then over the whole sweep. It runs in a JVM of its own, prints a table, and exits with 1 if a bound is missed.
 */
final class UlpSweep {
    private static final int BATCH = 1 << 16;

    /** Enough for C2 to compile a kernel. */
    private static final int WARM_UP_BATCHES = 24;

    private static final int COLD_STRIDE = 1_048_573;

    /** From 1/8 to 128, where the functions change most and change method, the sweep is this much denser. */
    private static final int DENSER = 16;

    private static final float[] SPECIAL = {0f, -0f, Float.POSITIVE_INFINITY, Float.NEGATIVE_INFINITY, Float.NaN};

    /** Where a kernel changes its method, or a result leaves the range of f32. */
    private static final float[] EDGES = {
        Float.MIN_VALUE,
        Float.MIN_NORMAL,
        Float.MAX_VALUE,
        0.625f,
        0.70710677f,
        1,
        1.4142135f,
        2,
        4,
        15,
        87,
        87.33654f,
        88.72284f,
        89,
        103.27893f,
        103.97208f,
        104,
        0x1p-33f,
        0x1p23f,
        0x1p32f,
        0x1p43f
    };

    static final List<Bound> BOUNDS = List.of(
            new Bound("exp", 2, Tensor::exp, StrictMath::exp),
            new Bound("log", 2, Tensor::log, StrictMath::log),
            new Bound("tanh", 2, Tensor::tanh, StrictMath::tanh),
            new Bound("sigmoid", 2, Tensor::sigmoid, UlpSweep::sigmoid),
            new Bound("erf", 2, Tensor::erf, ReferenceErf::erf),
            new Bound("gelu", 8, Tensor::gelu, x -> gated(x, ReferenceErf.erfc(-x / Math.sqrt(2)) / 2)),
            new Bound("geluTanh", 3, Tensor::geluTanh, UlpSweep::geluTanh, (x, _) -> ulp(x)),
            new Bound("silu", 4, Tensor::silu, x -> gated(x, sigmoid(x)), (x, y) -> x > -87 ? ulp(y) : 1e-42 / 4),
            new Bound("sqrt", 0.5, Tensor::sqrt, StrictMath::sqrt),
            new Bound("rsqrt", 1, Tensor::rsqrt, x -> 1 / StrictMath.sqrt(x)),
            new Bound("log1p", 1, Tensor::log1p, StrictMath::log1p),
            new Bound("expm1", 1, Tensor::expm1, StrictMath::expm1),
            new Bound("sin", 1, Tensor::sin, StrictMath::sin),
            new Bound("cos", 1, Tensor::cos, StrictMath::cos),
            new Bound("tan", 1, Tensor::tan, StrictMath::tan),
            new Bound("pow(x, 2)", 1, x -> x.pow(2), x -> x * x),
            new Bound("pow(x, 3)", 1, x -> x.pow(3), x -> StrictMath.pow(x, 3)),
            new Bound("pow(x, -14)", 1, x -> x.pow(-14), x -> StrictMath.pow(x, -14)),
            new Bound("pow(x, 31)", 1, x -> x.pow(31), x -> StrictMath.pow(x, 31)),
            new Bound("floor", 0, Tensor::floor, Math::floor),
            new Bound("ceil", 0, Tensor::ceil, Math::ceil),
            new Bound("round", 0, Tensor::round, Math::rint),
            new Bound("pow(x, -1.7)", 1, x -> x.pow(-1.7), x -> StrictMath.pow(x, -1.7f)),
            new Bound("pow(x, x)", 1, x -> x.pow(x), x -> StrictMath.pow(x, x)));

    private UlpSweep() {}

    /** The size of one unit of error, given the input and the exact result. */
    interface Unit {
        double at(double input, double exact);
    }

    record Bound(String name, double ulps, UnaryOperator<Tensor> function, DoubleUnaryOperator exact, Unit unit) {
        Bound(String name, double ulps, UnaryOperator<Tensor> function, DoubleUnaryOperator exact) {
            this(name, ulps, function, exact, (_, y) -> ulp(y));
        }

        float[] apply(float[] inputs) {
            try (var _ = MemoryScope.open()) {
                return function.apply(Tensor.of(inputs)).toFloatArray();
            }
        }

        /** A wrong NaN, special value or sign counts as infinite. */
        double error(float input, float actual) {
            double expected = exact.applyAsDouble(input);
            if (input == 0 || !Float.isFinite(input) || !Double.isFinite(expected) || Float.isNaN(actual)) {
                return Float.compare(actual, (float) expected) == 0 ? 0 : Double.POSITIVE_INFINITY;
            }
            if (Math.copySign(1, actual) != Math.copySign(1, expected)) {
                return Double.POSITIVE_INFINITY;
            }
            return Math.abs(capped(actual) - capped(expected)) / unit.at(input, expected);
        }
    }

    private static final class Worst {
        double error;
        float input;
        long count;

        float[] measure(Bound bound, float[] inputs) {
            float[] results = bound.apply(inputs);
            for (int i = 0; i < inputs.length; i++) {
                double found = bound.error(inputs[i], results[i]);
                if (Double.compare(found, error) > 0) {
                    error = found;
                    input = inputs[i];
                }
            }
            count += inputs.length;
            return results;
        }

        void sweep(Bound bound, long from, long to, long stride) {
            for (long first = from; first < to; first += stride * BATCH) {
                measure(bound, floats(first, Math.min(to, first + stride * BATCH), stride));
            }
        }
    }

    /** The argument is the distance between the bit patterns of the sweep. */
    public static void main(String[] args) {
        int stride = Integer.parseInt(args[0]);
        float[] sample = coldSample();
        List<Worst> worsts = BOUNDS.stream().map(_ -> new Worst()).toList();
        // Kernels share code, so all are run cold before any is warmed.
        List<float[]> cold = IntStream.range(0, BOUNDS.size())
                .mapToObj(i -> worsts.get(i).measure(BOUNDS.get(i), sample))
                .toList();
        boolean passed = true;
        for (int i = 0; i < BOUNDS.size(); i++) {
            Bound bound = BOUNDS.get(i);
            Worst worst = worsts.get(i);
            sweepHot(bound, worst, stride);
            boolean steady = Arrays.equals(cold.get(i), worst.measure(bound, sample));
            passed &= steady && worst.error <= bound.ulps;
            System.out.printf(
                    Locale.ROOT,
                    "%-13s bound %.1f, largest error %.3f at %s, %d inputs%s%n",
                    bound.name,
                    bound.ulps,
                    worst.error,
                    worst.input,
                    worst.count,
                    steady ? "" : "; the bits changed when it was compiled");
        }
        System.exit(passed ? 0 : 1);
    }

    private static void sweepHot(Bound bound, Worst worst, int stride) {
        float[] ones = new float[BATCH];
        Arrays.fill(ones, 1);
        for (int i = 0; i < WARM_UP_BATCHES; i++) {
            bound.apply(ones);
        }
        worst.sweep(bound, 0, 1L << 32, stride);
        for (long sign : new long[] {0, 1L << 31}) {
            worst.sweep(
                    bound,
                    sign + Float.floatToIntBits(0.125f),
                    sign + Float.floatToIntBits(128f),
                    (stride / DENSER) | 1);
        }
    }

    private static float[] coldSample() {
        IntStream special = IntStream.range(0, SPECIAL.length).map(i -> Float.floatToIntBits(SPECIAL[i]));
        IntStream edges = IntStream.range(0, EDGES.length)
                .map(i -> Float.floatToIntBits(EDGES[i]))
                .flatMap(bits -> IntStream.rangeClosed(bits - 2, bits + 2))
                .flatMap(bits -> IntStream.of(bits, bits ^ Integer.MIN_VALUE));
        IntStream spread = LongStream.iterate(0, bits -> bits < 1L << 32, bits -> bits + COLD_STRIDE)
                .mapToInt(bits -> (int) bits);
        int[] all = IntStream.concat(IntStream.concat(special, edges), spread).toArray();
        return MemorySegment.ofArray(all).toArray(ValueLayout.JAVA_FLOAT);
    }

    private static float[] floats(long from, long to, long stride) {
        float[] values = new float[(int) Math.ceilDiv(to - from, stride)];
        for (int i = 0; i < values.length; i++) {
            values[i] = Float.intBitsToFloat((int) (from + i * stride));
        }
        return values;
    }

    /** The spacing of floats around an exact value. */
    private static double ulp(double value) {
        return Math.scalb(1.0, Math.clamp(Math.getExponent(value), Float.MIN_EXPONENT, Float.MAX_EXPONENT) - 23);
    }

    /** Infinity counts as the float after the largest. */
    private static double capped(double value) {
        return Math.clamp(value, -0x1p128, 0x1p128);
    }

    private static double sigmoid(double x) {
        return 1 / (1 + StrictMath.exp(-x));
    }

    /** (1 + tanh u) / 2 is sigmoid(2u), which does not cancel. */
    private static double geluTanh(double x) {
        return gated(x, sigmoid(2 * Math.sqrt(2 / Math.PI) * (x + 0.044715 * x * x * x)));
    }

    /** The gate closes faster than its input grows, so the limit at minus infinity is zero. */
    private static double gated(double x, double gate) {
        return x == Double.NEGATIVE_INFINITY ? -0.0 : x * gate;
    }
}
