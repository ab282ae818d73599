package dev.mezzo.testing;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.util.Arrays;
import java.util.stream.IntStream;

/**
 * Compares tensors element by element. A failure shows how many elements differ, and the worst of them.
 *
 * <p>The actual tensor comes first, as in PyTorch. An expected value that is infinite or NaN in the actual dtype must
 * be matched by the same, whatever the tolerance. The two zeros count as equal.
 */
public final class TensorAssertions {
    private TensorAssertions() {}

    /** Compares within {@linkplain Tolerance#of(DType) the tolerance} of the actual dtype. */
    public static void assertClose(Tensor actual, Tensor expected) {
        assertClose(actual, expected, Tolerance.of(actual.dtype()));
    }

    /** Compares tensors of one shape. Their dtypes must be the same too, unless the expected one is an f64 reference. */
    public static void assertClose(Tensor actual, Tensor expected, Tolerance tolerance) {
        assertClose(actual, expected, tolerance, "assertClose");
    }

    /** As {@link #assertClose(Tensor, Tensor, Tolerance)}, with a failure that starts with {@code what}. */
    public static void assertClose(Tensor actual, Tensor expected, Tolerance tolerance, String what) {
        if (!actual.shape().equals(expected.shape())) {
            throw new AssertionError("%s: the shape is %s, not %s".formatted(what, actual.shape(), expected.shape()));
        }
        if (actual.dtype() != expected.dtype() && expected.dtype() != DType.F64) {
            throw new AssertionError("%s: the dtype is %s, not %s; to compare the values alone, pass expected.to(F64)"
                    .formatted(what, actual.dtype(), expected.dtype()));
        }
        if (expected.dtype() == DType.I64) {
            compareLongs(actual, expected.toLongArray(), tolerance, what);
        } else {
            assertClose(actual, expected.toDoubleArray(), tolerance, what);
        }
    }

    /** Compares with values in row-major order, such as those of a reference in plain Java. */
    public static void assertClose(Tensor actual, double[] expected, Tolerance tolerance) {
        assertClose(actual, expected, tolerance, "assertClose");
    }

    /** As {@link #assertClose(Tensor, double[], Tolerance)}, with a failure that starts with {@code what}. */
    @SuppressWarnings("ReferenceEquality") // EXACT is the only one of its kind.
    public static void assertClose(Tensor actual, double[] expected, Tolerance tolerance, String what) {
        if (actual.numel() != expected.length) {
            throw new AssertionError(
                    "%s: there are %d elements, not %d".formatted(what, actual.numel(), expected.length));
        }
        DType dtype = actual.dtype();
        double[] values = actual.toDoubleArray();
        double[] rounded = rounded(expected, dtype);
        double[] wanted = tolerance == Tolerance.EXACT ? rounded : expected;
        double largest = IntStream.range(0, expected.length)
                .filter(i -> Double.isFinite(rounded[i]))
                .mapToDouble(i -> Math.abs(expected[i]))
                .reduce(0, Math::max);
        Differences differences = new Differences();
        for (int i = 0; i < values.length; i++) {
            if (Double.isFinite(rounded[i]) && Double.isFinite(values[i])) {
                differences.note(i, Math.abs(values[i] - wanted[i]), tolerance.allowed(wanted[i], largest, dtype));
            } else if (Double.compare(values[i], rounded[i]) != 0) {
                differences.note(i, Double.POSITIVE_INFINITY, 0);
            }
        }
        if (differences.count > 0) {
            int i = differences.worst;
            String found = TensorSample.print(values[i], dtype);
            String missed = TensorSample.print(Double.isFinite(rounded[i]) ? wanted[i] : rounded[i], dtype);
            double ulp = dtype.isFloating() ? FloatInfo.of(dtype).ulp(wanted[i]) : 0;
            throw differences.failure(what, actual, tolerance, found, missed, ulp);
        }
    }

    /** Apart from the rest, since a double cannot tell large longs apart. */
    private static void compareLongs(Tensor actual, long[] expected, Tolerance tolerance, String what) {
        long[] values = actual.toLongArray();
        double largest = Arrays.stream(expected).asDoubleStream().map(Math::abs).reduce(0, Math::max);
        Differences differences = new Differences();
        for (int i = 0; i < values.length; i++) {
            long gap = Math.max(values[i], expected[i]) - Math.min(values[i], expected[i]);
            differences.note(
                    i, gap < 0 ? gap + 0x1p64 : gap, tolerance.allowed((double) expected[i], largest, DType.I64));
        }
        if (differences.count > 0) {
            int i = differences.worst;
            throw differences.failure(what, actual, tolerance, values[i], expected[i], 0);
        }
    }

    private static double[] rounded(double[] values, DType dtype) {
        if (!dtype.isFloating()) {
            return values;
        }
        try (var _ = MemoryScope.open()) {
            return Tensor.of(values).to(dtype).toDoubleArray();
        }
    }

    /** Returns the subscripts of an element, such as "[1, 2]". */
    static String position(long index, Shape shape) {
        long[] subscripts = shape.toArray();
        long rest = index;
        for (int dim = subscripts.length - 1; dim >= 0; dim--) {
            subscripts[dim] = rest % shape.size(dim);
            rest /= shape.size(dim);
        }
        return Arrays.toString(subscripts);
    }

    /** Counts the elements that are out of tolerance. The worst is the one that exceeds it the most times. */
    private static final class Differences {
        int count;
        int worst;
        private double worstError;
        private double worstRatio;

        void note(int index, double error, double allowed) {
            if (error <= allowed) {
                return;
            }
            count++;
            double ratio = error / allowed;
            if (ratio > worstRatio || (ratio == worstRatio && error > worstError)) {
                worst = index;
                worstError = error;
                worstRatio = ratio;
            }
        }

        AssertionError failure(
                String what, Tensor actual, Tolerance tolerance, Object found, Object wanted, double ulp) {
            String offBy = !Double.isFinite(worstError)
                    ? ""
                    : ", off by " + Tolerance.brief(worstError)
                            + (ulp == 0 ? "" : " (%s ULP)".formatted(Tolerance.brief(worstError / ulp)));
            return new AssertionError("%s: %d of %d elements differ; the worst, at %s, is %s and not %s%s; allowed: %s"
                    .formatted(
                            what,
                            count,
                            actual.numel(),
                            position(worst, actual.shape()),
                            found,
                            wanted,
                            offBy,
                            tolerance));
        }
    }
}
