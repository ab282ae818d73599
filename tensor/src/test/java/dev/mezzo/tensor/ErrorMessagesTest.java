package dev.mezzo.tensor;

import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatIndexOutOfBoundsException;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.support.InScope;
import java.util.List;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;

/** An error names the operation, the values and the fix. */
class ErrorMessagesTest extends InScope {
    private static void assertRefused(ThrowingCallable call, String... words) {
        assertThatIllegalArgumentException().isThrownBy(call).withMessageContainingAll(words);
    }

    @Test
    void mismatchedShapes() {
        Tensor a = Tensor.zeros(2, 3);
        Tensor b = Tensor.zeros(4, 5);
        assertRefused(() -> a.add(b), "add", "[2, 3] and [4, 5]", "reshape");
        assertRefused(() -> a.lt(b), "lt", "[2, 3] and [4, 5]");
        assertRefused(() -> a.maskedFill(b.eq(0), 1), "maskedFill", "[2, 3]", "[4, 5]");
        assertRefused(() -> a.matmul(b), "matmul", "[2, 3] and [4, 5]", "transpose");
        assertRefused(() -> a.linear(b, null), "linear", "[2, 3]", "[4, 5]", "[out, in]");
        assertRefused(() -> a.reshape(4, -1), "reshape", "[2, 3]", "[4, -1]");
        assertRefused(() -> a.sum(2), "sum", "[2, 3]", "from -2 to 1");
        assertRefused(() -> Tensor.cat(List.of(a, b), 0), "cat", "[2, 3] and [4, 5]");
        assertRefused(() -> a.layerNorm(Tensor.zeros(2), null, 1e-5), "layerNorm", "[2]", "[2, 3]");
        assertRefused(() -> a.attention(b, b, AttentionOptions.FULL), "attention", "[2, 3]", "[4, 5]");
        assertRefused(() -> a.crossEntropy(Tensor.arange(3)), "crossEntropy", "[2, 3]", "[3]");
        assertRefused(() -> Tensor.of(new float[5], 2, 3), "[2, 3]", "6", "5");
    }

    @Test
    void indicesOutOfRange() {
        for (long index : new long[] {-1, 3, 1L << 32, Long.MIN_VALUE}) {
            for (DType dtype : List.of(DType.F32, DType.F64)) {
                Tensor x = Tensor.zeros(dtype, 3);
                Tensor at = Tensor.of(new long[] {index});
                List<ThrowingCallable> calls = List.of(
                        () -> x.indexSelect(0, at),
                        () -> x.gather(0, at),
                        () -> x.scatterAdd(0, at, vector(1)),
                        () -> at.embedding(x.unsqueeze(1)),
                        () -> at.embedding(Tensor.zeros(3, 0)),
                        () -> at.oneHot(3),
                        () -> x.unsqueeze(0).crossEntropy(at));
                for (ThrowingCallable call : calls) {
                    assertThatIndexOutOfBoundsException()
                            .isThrownBy(call)
                            .withMessageContainingAll("index " + index, "from 0 to 2");
                }
            }
        }
    }

    @Test
    void freedTensors() {
        Tensor freed = Tensor.zeros(2, 2);
        freed.free();
        List<ThrowingCallable> calls = List.of(
                freed::exp,
                freed::sum,
                freed::toFloatArray,
                freed::grad,
                () -> freed.reshape(4),
                () -> freed.fillInPlace(1),
                () -> Tensor.zeros(2).matmul(freed));
        for (ThrowingCallable call : calls) {
            assertThatIllegalStateException().isThrownBy(call).withMessageContainingAll("[2, 2]", "freed", "keep()");
        }
    }
}
