package dev.mezzo.testing;

import static dev.mezzo.core.DType.BF16;
import static dev.mezzo.core.DType.F16;
import static dev.mezzo.core.DType.F32;
import static dev.mezzo.core.DType.F64;
import static dev.mezzo.testing.TensorAssertions.assertClose;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.Tensor;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

@MemoryScoped
class TensorAssertionsTest {
    static String failure(Executable check) {
        return assertThrows(AssertionError.class, check).getMessage();
    }

    @Test
    void aFailureCountsTheElementsAndShowsTheWorst() {
        Tensor expected = Tensor.of(new float[] {1000, 2, 3, 4, 5, 6}, 2, 3);
        Tensor actual = Tensor.of(new float[] {1001, 2, 3, 4, 5.5f, 6}, 2, 3);
        assertThat(failure(() -> assertClose(actual, expected)))
                .isEqualTo("assertClose: 2 of 6 elements differ; the worst, at [1, 1], is 5.5 and not 5.0, off by 0.5"
                        + " (1.05e+06 ULP); allowed: 1.3e-06 of the value + 1e-05");
        assertClose(actual.transpose(0, 1), expected.transpose(0, 1).contiguous(), Tolerance.of(0, 1));
    }

    @ParameterizedTest
    @CsvSource({
        "F64, 1, 0x1p-52", "F32, 3, 0x1p-22", "F32, 0, 0x1p-149", "F16, 0x1p-20, 0x1p-24", "F16, 60000, 32",
        "BF16, -3, 0x1p-6", "F8_E4M3, 256, 32", "F8_E5M2, 1, 0.25", "I32, 7, 1", "I64, 7, 1"
    })
    void aUnitInTheLastPlaceIsThatOfTheDtype(DType dtype, double value, double ulp) {
        Tensor expected = Tensor.scalar(value, dtype), actual = Tensor.scalar(value + 2 * ulp, dtype);
        assertClose(actual, expected, Tolerance.ulps(2));
        assertThat(failure(() -> assertClose(actual, expected, Tolerance.ulps(1.9))))
                .contains("1 of 1", "1.9 ULP");
    }

    @Test
    void noToleranceExcusesWhatIsNotFinite() {
        double[] values = {1, Double.NaN, Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY};
        for (int i = 0; i < values.length; i++) {
            for (int j = 0; j < values.length; j++) {
                Tensor actual = Tensor.scalar(values[i]), expected = Tensor.scalar(values[j]);
                if (i == j) {
                    assertClose(actual, expected);
                } else {
                    failure(() -> assertClose(actual, expected, Tolerance.of(Double.MAX_VALUE, Double.MAX_VALUE)));
                }
            }
        }
        assertClose(Tensor.scalar(Double.POSITIVE_INFINITY, F16), Tensor.scalar(1e5));
        failure(() ->
                assertClose(Tensor.of(new float[] {0, 1 / 0f}), new double[] {9, 1e300}, Tolerance.scaled(0, 0.5)));
    }

    @Test
    void shapesAndDtypesMustAgreeButForAReferenceInF64() {
        assertThat(failure(() -> assertClose(Tensor.ones(1, 2), Tensor.ones(2))))
                .contains("[1, 2]", "[2]");
        assertThat(failure(() -> assertClose(Tensor.ones(BF16, 2), Tensor.ones(F32, 2))))
                .contains("BF16, not F32");
        failure(() -> assertClose(Tensor.ones(2), new double[] {1}, Tolerance.EXACT));
        assertClose(Tensor.ones(BF16, 2), Tensor.ones(F64, 2));
        assertClose(Tensor.ones(0, 2), Tensor.zeros(0, 2));
    }

    @Test
    void longsAreComparedInFull() {
        assertThat(failure(() -> assertClose(Tensor.scalar(Long.MAX_VALUE), Tensor.scalar(Long.MAX_VALUE - 1))))
                .contains("is 9223372036854775807 and not 9223372036854775806, off by 1;");
        failure(() -> assertClose(Tensor.scalar(Long.MAX_VALUE), Tensor.scalar(Long.MIN_VALUE), Tolerance.ulps(5)));
    }

    @Test
    void aToleranceIsAFiniteAmount() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Tolerance.of(Double.NaN, 0))
                .withMessageContaining("NaN");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Tolerance.ulps(-1))
                .withMessageContaining("-1");
    }
}
