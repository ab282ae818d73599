package dev.mezzo.tensor;

import static dev.mezzo.tensor.support.Samples.vector;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatIndexOutOfBoundsException;

import dev.mezzo.core.DType;
import dev.mezzo.testing.MemoryScoped;
import java.util.List;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;

/** An error names the operation, the values and the fix. */
@MemoryScoped
class ErrorMessagesTest {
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
    void badEquations() {
        Tensor a = Tensor.zeros(2, 3);
        assertRefused(() -> Tensor.einsum("ij,jk", a), "einsum", "2 term(s) for 1 operand(s)");
        assertRefused(() -> Tensor.einsum("ij,jk", a, a), "'j'", "3 and 2", "[[2, 3], [2, 3]]");
        assertRefused(() -> Tensor.einsum("ii", a), "'i'", "2 and 3");
        assertRefused(() -> Tensor.einsum("ijk...", a), "'ijk...' does not fit shape [2, 3]");
        assertRefused(() -> Tensor.einsum("i1", a), "'i1' is no term");
        assertRefused(() -> Tensor.einsum("ij->k", a), "no operand has");
        assertRefused(() -> Tensor.einsum("ij->ii", a), "twice");
    }

    @Test
    void badOptionsForImagesAndSequences() {
        Tensor x = Tensor.zeros(1, 4, 3, 3);
        Tensor w = Tensor.zeros(4, 4, 1, 1);
        ConvOptions extra = ConvOptions.DEFAULT.withOutputPadding(1);
        assertRefused(() -> x.conv2d(w, null, extra), "conv2d", "only a transposed convolution");
        assertRefused(() -> x.convTranspose2d(w, null, extra), "convTranspose2d", "less than the stride");
        assertRefused(
                () -> x.convTranspose2d(w, null, ConvOptions.DEFAULT.withPadding(2)), "convTranspose2d", "no result");
        assertRefused(() -> x.convTranspose2d(w.slice(0, 0, 2), null, extra), "[2, 4, 1, 1]", "[in, out / groups");
        assertRefused(() -> x.groupNorm(3, null, null, 1e-5), "groupNorm", "[1, 4, 3, 3]", "3 group(s)");
        assertRefused(() -> x.groupNorm(2, Tensor.ones(2), null, 1e-5), "groupNorm", "[2]", "[4]");
        assertRefused(() -> x.resizeNearest(0, 2), "resizeNearest", "[0, 2]");
        assertRefused(() -> x.padReflect(3, 0), "padReflect", "[3, 0]", "less than");
        assertRefused(() -> x.select(0, 0).maxPool1d(PoolOptions.window(4)), "maxPool1d", "length of 0");
        assertRefused(
                () -> x.repeatInterleave(Tensor.of(new long[] {1, -1, 1}), 2), "repeatInterleave", "from -1 to 1");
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
