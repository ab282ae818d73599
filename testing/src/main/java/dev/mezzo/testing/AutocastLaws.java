package dev.mezzo.testing;

import dev.mezzo.amp.Autocast;
import dev.mezzo.amp.Policy;
import dev.mezzo.amp.Trace;
import dev.mezzo.core.DType;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.util.Arrays;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/**
 * Runs an operation, a layer or a whole model with autocast and without, and checks three laws.
 *
 * <ol>
 *   <li>An operation whose rule is {@code NEVER} reads its arguments in the dtypes that it does without autocast. They
 *       keep their bits unless an earlier operation gave another result, and from the same bits it gives the same.
 *   <li>The result is finite wherever it is without autocast.
 *   <li>There, it stays near the result without autocast.
 * </ol>
 *
 * <p>The code runs several times, and must give the same result each time.
 */
public final class AutocastLaws {
    private AutocastLaws() {}

    /** Checks the laws in bf16 and in f16, under the standard policy. */
    public static void assertAutocastLaws(Supplier<Tensor> code) {
        assertAutocastLaws(code, DType.BF16, Policy.standard());
        assertAutocastLaws(code, DType.F16, Policy.standard());
    }

    /**
     * Checks the laws in {@code BF16}, {@code F16} or {@code I8}. The result may be {@linkplain Tolerance#scaled off by}
     * eight roundings of its largest element, or of 1 if that is larger: 3% in bf16, 0.4% in f16 and 6% in int8.
     */
    public static void assertAutocastLaws(Supplier<Tensor> code, DType dtype, Policy policy) {
        double rounding = dtype == DType.I8 ? 0x1p-7 : Tolerance.roundoff(dtype);
        assertAutocastLaws(code, dtype, policy, Tolerance.scaled(0, 8 * rounding));
    }

    /** As {@link #assertAutocastLaws(Supplier, DType, Policy)}, within another tolerance. */
    public static void assertAutocastLaws(Supplier<Tensor> code, DType dtype, Policy policy, Tolerance tolerance) {
        if (dtype != DType.BF16 && dtype != DType.F16 && dtype != DType.I8) {
            throw new IllegalArgumentException(
                    "assertAutocastLaws: autocast does not lower to %s; pass BF16, F16 or I8".formatted(dtype));
        }
        try (var _ = MemoryScope.open()) {
            AutocastRun first = AutocastRun.of(code, DType.F32, policy);
            double[] expected = first.result().toDoubleArray();
            AutocastRun plain = AutocastRun.of(code, DType.F32, policy);
            if (!Arrays.equals(expected, plain.result().toDoubleArray())) {
                throw new IllegalArgumentException(
                        "assertAutocastLaws: two runs without autocast give different results;"
                                + " call eval() on a layer, seed generators inside the code, and write to no argument");
            }
            AutocastRun low = AutocastRun.of(code, dtype, policy);
            String law = "assertAutocastLaws: under %s, ".formatted(dtype);
            low.brokenNever(plain, first).ifPresent(finding -> {
                throw new AssertionError(law + finding);
            });
            if (!low.result().shape().equals(plain.result().shape())) {
                throw new AssertionError(law
                        + "the result has shape %s, not %s"
                                .formatted(low.result().shape(), plain.result().shape()));
            }
            try {
                compareValues(low.result(), expected, tolerance, law);
            } catch (AssertionError broken) {
                throw new AssertionError(broken.getMessage() + diagnosis(code, dtype, policy), broken);
            }
        }
    }

    private static void compareValues(Tensor result, double[] plain, Tolerance tolerance, String law) {
        double[] values = result.toDoubleArray();
        int[] lost = IntStream.range(0, plain.length)
                .filter(i -> Double.isFinite(plain[i]) && !Double.isFinite(values[i]))
                .toArray();
        if (lost.length > 0) {
            throw new AssertionError("%s%d of %d elements are no longer finite; the first, at %s, is %s and not %s"
                    .formatted(
                            law,
                            lost.length,
                            plain.length,
                            TensorAssertions.position(lost[0], result.shape()),
                            values[lost[0]],
                            TensorSample.print(plain[lost[0]], DType.F32)));
        }
        // Nothing is promised where the plain result is not finite.
        double[] expected = IntStream.range(0, plain.length)
                .mapToDouble(i -> Double.isFinite(plain[i]) ? plain[i] : Double.NaN)
                .toArray();
        Tensor compared = result.dtype().isFloating()
                ? result.maskedFill(
                        Tensor.of(expected).reshape(result.shape().toArray()).isNaN(), Double.NaN)
                : result;
        TensorAssertions.assertClose(
                compared, expected, tolerance, law + "the result is not near that without autocast");
    }

    /** Returns what a trace with checks blames, if anything. */
    private static String diagnosis(Supplier<Tensor> code, DType dtype, Policy policy) {
        try (var _ = Autocast.to(dtype, policy);
                var trace = Trace.withChecks()) {
            var _ = code.get();
            return trace.culprit()
                    .or(() -> trace.quietLosses().stream().findFirst())
                    .map(culprit -> "\n" + culprit)
                    .orElse("");
        }
    }
}
