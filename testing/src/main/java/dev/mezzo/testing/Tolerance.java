package dev.mezzo.testing;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.Tensor;
import java.util.Locale;

/** How far an element may lie from its expected value. An immutable value. */
public final class Tolerance {
    /** Allows only the expected value, rounded once to the dtype of the actual one. */
    public static final Tolerance EXACT = new Tolerance("the expected value, rounded once", (_, _, _) -> 0);

    private interface Bound {
        double at(double expected, double largest, DType dtype);
    }

    private final String description;
    private final Bound bound;

    private Tolerance(String description, Bound bound) {
        this.description = description;
        this.bound = bound;
    }

    /** Returns the defaults of {@code torch.testing.assert_close}. Integers and the 8-bit floats are {@link #EXACT}. */
    public static Tolerance of(DType dtype) {
        return switch (dtype) {
            case F64 -> of(1e-7, 1e-7);
            case F32 -> of(1.3e-6, 1e-5);
            case F16 -> of(1e-3, 1e-5);
            case BF16 -> of(1.6e-2, 1e-5);
            default -> EXACT;
        };
    }

    /** Allows {@code relative * |expected| + absolute}, like PyTorch's {@code rtol} and {@code atol}. */
    public static Tolerance of(double relative, double absolute) {
        return new Tolerance(
                "%s of the value + %s".formatted(checked("of", relative), checked("of", absolute)),
                (expected, _, _) -> relative * Math.abs(expected) + absolute);
    }

    /** Allows so many units in the last place of the actual dtype, at the expected value. An integer's unit is 1. */
    public static Tolerance ulps(double count) {
        return new Tolerance(
                checked("ulps", count) + " ULP",
                (expected, _, dtype) ->
                        count * (dtype.isFloating() ? FloatInfo.of(dtype).ulp(expected) : 1));
    }

    /**
     * Allows a share of each expected value, plus a share of the largest finite one, or of 1 if that is larger. It suits
     * sums and products, where a small element may be what is left of large terms.
     */
    public static Tolerance scaled(double ofValue, double ofLargest) {
        return new Tolerance(
                "%s of the value + %s of the largest, or of 1"
                        .formatted(checked("scaled", ofValue), checked("scaled", ofLargest)),
                (expected, largest, _) -> ofValue * Math.abs(expected) + ofLargest * Math.max(1, largest));
    }

    /**
     * Returns what Mezzo's own operations are held to, against exact values: one rounding to the dtype, after arithmetic
     * that is {@linkplain #scaled off by} sixteen roundings in f32, or by 1e-12 in f64. Integers are exact.
     */
    public static Tolerance ofResult(DType dtype) {
        return scaled(roundoff(dtype), arithmetic(dtype));
    }

    /** As {@link #ofResult}, for a gradient, which may also start from a rounded result and use it twice. */
    public static Tolerance ofGradient(DType dtype) {
        return scaled(roundoff(dtype), arithmetic(dtype) + 2 * roundoff(dtype));
    }

    /** Returns the largest relative error of rounding a normal value to a dtype: 2^-24 for f32, and 0 for integers. */
    public static double roundoff(DType dtype) {
        return dtype.isFloating() ? FloatInfo.of(dtype).ulp(1) / 2 : 0;
    }

    /** Asserts that a tensor's elements are exact values rounded once to its dtype, as {@link #EXACT} demands. */
    public static void assertRoundedOnce(double[] exact, Tensor actual) {
        TensorAssertions.assertClose(actual, exact, EXACT);
    }

    private static double arithmetic(DType dtype) {
        return !dtype.isFloating() ? 0 : dtype == DType.F64 ? 1e-12 : 16 * roundoff(DType.F32);
    }

    private static String checked(String factory, double amount) {
        if (!(amount >= 0 && Double.isFinite(amount))) {
            throw new IllegalArgumentException(
                    "Tolerance.%s: %s is no tolerance; pass a finite number of 0 or more".formatted(factory, amount));
        }
        return brief(amount);
    }

    /** Prints three digits at most. */
    static String brief(double amount) {
        return String.format(Locale.ROOT, "%.3g", amount).replaceFirst("(\\.\\d*[1-9])0*(?=e|$)|\\.0+(?=e|$)", "$1");
    }

    double allowed(double expected, double largest, DType dtype) {
        return bound.at(expected, largest, dtype);
    }

    @Override
    public String toString() {
        return description;
    }
}
