package dev.mezzo.tensor.support;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.Tensor;
import java.util.Arrays;

/** How far a result may lie from the exact one: a share of each value, and a share of the largest (or of 1). */
public record Tolerance(double ofValue, double ofLargest) {
    /** The fixtures have 13 digits. */
    private static final double F64_ARITHMETIC = 1e-12;
    /** Sixteen roundings in f32. */
    private static final double F32_ARITHMETIC = 16 * roundoff(DType.F32);

    public static double roundoff(DType dtype) {
        return switch (dtype) {
            case F64 -> 0x1p-53;
            case F32 -> 0x1p-24;
            case F16 -> 0x1p-11;
            case BF16 -> 0x1p-8;
            default -> 0;
        };
    }

    /** A result is computed in f32 or f64, and rounded once. Integers are exact. */
    public static Tolerance ofResult(DType dtype) {
        return new Tolerance(
                roundoff(dtype), !dtype.isFloating() ? 0 : dtype == DType.F64 ? F64_ARITHMETIC : F32_ARITHMETIC);
    }

    /** A gradient may also start from a result that was rounded, and use it twice. */
    public static Tolerance ofGradient(DType dtype) {
        return new Tolerance(roundoff(dtype), ofResult(dtype).ofLargest + 2 * roundoff(dtype));
    }

    public static void assertRoundedOnce(double[] exact, Tensor actual) {
        assertArrayEquals(Tensor.of(exact).to(actual.dtype()).toDoubleArray(), actual.toDoubleArray(), 0.0);
    }

    public void check(Object what, Tensor actual, double[] expected) {
        double[] values = actual.toDoubleArray();
        if (values.length != expected.length) {
            throw new AssertionError("%s: %d values, not %d".formatted(what, values.length, expected.length));
        }
        // What is beyond the dtype's range must become infinity.
        double[] rounded = Tensor.of(expected).to(actual.dtype()).toDoubleArray();
        double largest =
                Arrays.stream(rounded).filter(Double::isFinite).map(Math::abs).reduce(1, Math::max);
        for (int i = 0; i < values.length; i++) {
            boolean close = Double.isFinite(rounded[i])
                    ? Math.abs(values[i] - expected[i]) <= ofValue * Math.abs(expected[i]) + ofLargest * largest
                    : Double.compare(values[i], rounded[i]) == 0;
            if (!close) {
                throw new AssertionError("%s: element %d is %s, not %s".formatted(what, i, values[i], expected[i]));
            }
        }
    }
}
