package dev.mezzo.tensor;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIndexOutOfBoundsException;

import dev.mezzo.core.DType;
import dev.mezzo.testing.MemoryScoped;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What the table of operations does not show of {@link Tensor#index} and {@link Tensor#indexPut}. */
@MemoryScoped
class SubscriptsTest {
    @Test
    void placeholdersTakeJavaIntegersInOrder() {
        Tensor x = Tensor.arange(12).reshape(2, 6);
        assertThat(x.index("{}, {}:{}:{}", -1, 1L, 6, 2).toLongArray()).containsExactly(7, 9, 11);
        assertThat(x.index("0, {}::{}", Long.MAX_VALUE, Long.MIN_VALUE).toLongArray())
                .containsExactly(5);
        assertThat(x.index("0, 1:3:-1").toLongArray()).isEmpty();
    }

    @Test
    void aReadWithoutTensorsIsAViewAndAWriteIsACopy() {
        Tensor x = Tensor.arange(4);
        x.index("1::2").fillInPlace(9);
        x.index("...").free();
        assertThat(x.indexPut(Tensor.of(new float[] {5.5f}, 1, 1), ":2").toLongArray())
                .containsExactly(5, 5, 2, 9);
        assertThat(x.toLongArray()).containsExactly(0, 9, 2, 9);
    }

    @Test
    void ofSeveralValuesForOnePlaceOnlyTheLastCounts() {
        Tensor x = Tensor.zeros(3).requiresGrad(true);
        Tensor values = Tensor.of(new float[] {1, 2, 3, 4}).requiresGrad(true);
        Tensor y = x.indexPut(values, "{}", Tensor.of(new long[] {2, 0, -1, 0}));
        y.backward(Tensor.of(new float[] {10, 20, 30}));
        assertThat(y.toFloatArray()).containsExactly(4, 0, 3);
        assertThat(x.grad().toFloatArray()).containsExactly(0, 20, 0);
        assertThat(values.grad().toFloatArray()).containsExactly(0, 0, 30, 10);
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "0, 0, 0|at most 2",
                "..., ...|several ellipses",
                "::0|step is 0",
                "i|no subscript",
                "1:2:3:4|no subscript",
                "{}|0 argument(s) for 1"
            })
    void badSubscriptsAreRefused(String subscripts, String reason) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Tensor.zeros(2, 3).index(subscripts))
                .withMessageContainingAll("index", subscripts, "[2, 3]", reason);
    }

    @Test
    void badArgumentsAreRefused() {
        Tensor x = Tensor.zeros(2, 3);
        assertThatIllegalArgumentException()
                .isThrownBy(() -> x.index("{}", 0.5))
                .withMessageContaining("a Double");
        assertThatIllegalArgumentException().isThrownBy(() -> x.index("{}", x)).withMessageContaining("F32");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> x.index("{}", Tensor.ones(DType.BOOL, 3)))
                .withMessageContaining("must be [2]");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> x.index("{}, {}", Tensor.arange(2), Tensor.arange(3)))
                .withMessageContaining("do not broadcast");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> x.indexPut(x, "0"))
                .withMessageContainingAll("indexPut", "broadcast to [3]");
        assertThatIndexOutOfBoundsException().isThrownBy(() -> x.index("-3")).withMessageContaining("from -2 to 1");
        // Merged with the first index, this one would fall within the next row.
        assertThatIndexOutOfBoundsException()
                .isThrownBy(() -> x.index("{}, {}", Tensor.arange(1), Tensor.arange(4)))
                .withMessageContaining("index 3 is out of range for size 3");
    }
}
