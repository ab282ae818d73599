package dev.mezzo.tensor;

import static dev.mezzo.core.DType.BF16;
import static dev.mezzo.core.DType.F16;
import static dev.mezzo.tensor.support.Samples.vector;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.within;

import dev.mezzo.core.DType;
import dev.mezzo.testing.MemoryScoped;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Small inputs that tensor libraries have got wrong. */
@MemoryScoped
class ArithmeticPitfallsTest {
    @Test
    void aScalarIsNotNarrowedFirst() {
        Tensor x = vector(0x1p-6f).to(F16);
        Tensor scale = Tensor.scalar(131072f);
        for (Tensor product : List.of(x.mul(131072), x.mul(131072.0), x.mul(scale), scale.mul(x))) {
            assertThat(product.dtype()).isEqualTo(F16);
            assertThat(product.item()).isEqualTo(2048);
        }
        assertThat(vector(0.01f).to(F16).mul(65536).item()).isEqualTo(655.5);
        assertThat(vector(0.1f).to(F16).eq(0.1).toBooleanArray()).containsExactly(false);
    }

    @Test
    void arangeDoesNotCountInHalf() {
        assertThat(Tensor.arange(0, 2052, 1, F16).toFloatArray()).hasSize(2052).endsWith(2047, 2048, 2048, 2050, 2052);
    }

    @Test
    void nothingAccumulatesInHalf() {
        assertThat(Tensor.zeros(BF16, 1024).softmax(0).toFloatArray()).containsOnly(0x1p-10f);
        assertThat(Tensor.ones(BF16, 600).cumsum(0).toFloatArray()).endsWith(600);
        assertThat(Tensor.full(30000, F16, 4).mean().item()).isEqualTo(30000);
        assertThat(Tensor.full(300, F16, 4).norm().item()).isEqualTo(600);
        assertThat(Tensor.zeros(BF16, 1)
                        .scatterAdd(0, Tensor.of(new long[600]), Tensor.ones(BF16, 600))
                        .item())
                .isEqualTo(600);
    }

    @Test
    void noGradientAccumulatesInHalf() {
        Tensor broadcast = Tensor.ones(BF16, 1).requiresGrad(true);
        broadcast.mul(Tensor.ones(BF16, 600)).sum().backward();
        assertThat(broadcast.grad().item()).isEqualTo(600);

        Tensor reused = Tensor.ones(BF16, 1).requiresGrad(true);
        Tensor total = reused;
        for (int i = 1; i < 600; i++) {
            total = total.add(reused);
        }
        total.backward();
        assertThat(reused.grad().item()).isEqualTo(600);
    }

    @Test
    void longSumsDoNotStall() {
        assertThat(Tensor.ones(1).expand(1 << 25).sum().item()).isEqualTo(1 << 25);
        // One term after another, each of these ones would be lost.
        Tensor columns = Tensor.ones(1 << 16, 2);
        columns.select(0, 0).fillInPlace(0x1p24);
        assertThat(columns.sum(0).toDoubleArray()[0]).isCloseTo(0x1p24 + 0x1p16, within(128.0));
    }

    @Test
    void varianceDoesNotCancel() {
        assertThat(vector(10000, 10001, 10002, 10003)
                        .variance(new int[0], 0, false)
                        .item())
                .isEqualTo(1.25);
        assertThat(vector(50000, 50001, 50002, 50003)
                        .layerNorm(null, null, 1e-5)
                        .toDoubleArray())
                .containsExactly(new double[] {-1.3416354, -0.4472118, 0.4472118, 1.3416354}, within(2e-7));
        assertThat(vector(-1000, 1000).to(F16).layerNorm(null, null, 1e-5).toFloatArray())
                .containsExactly(-1, 1);
    }

    @Test
    void aQueryThatSeesNoKeyGivesZeros() {
        Tensor q = Tensor.ones(2, 1).requiresGrad(true);
        Tensor k = Tensor.ones(2, 1).requiresGrad(true);
        Tensor v = vector(2, 4).reshape(2, 1).requiresGrad(true);
        Tensor keep = Tensor.of(new boolean[] {true, true, false, false}, 2, 2);

        Tensor y = q.attention(k, v, AttentionOptions.FULL.withMask(keep));
        y.sum().backward();

        assertThat(y.toFloatArray()).containsExactly(3, 0);
        assertThat(q.grad().abs().toFloatArray()).containsExactly(0, 0);
        assertThat(k.grad().toFloatArray()).containsExactly(-0.5f, 0.5f);
        assertThat(v.grad().toFloatArray()).containsExactly(0.5f, 0.5f);
    }

    @Test
    void aMaskValueMayLieBeyondF16() {
        Tensor masked = vector(1, 1, 5).to(F16).maskedFill(Tensor.of(new boolean[] {false, false, true}), -1e9);
        assertThat(masked.softmax(0).toFloatArray()).containsExactly(0.5f, 0.5f, 0);
    }

    @Test
    void largeLogitsDoNotOverflow() {
        Tensor logits = vector(1e4f, 1e4f, -1e4f);
        assertThat(logits.softmax(0).toFloatArray()).containsExactly(0.5f, 0.5f, 0);
        assertThat(logits.logsumexp().item()).isCloseTo(1e4 + Math.log(2), within(1e-3));
        assertThat(logits.crossEntropy(Tensor.scalar(0)).item()).isCloseTo(Math.log(2), within(1e-7));
    }

    @Test
    void theGradientOfLogsumexpSumsToOneAtAnyOffset() {
        Tensor logits = vector(1e8f, 1e8f).requiresGrad(true);
        logits.logsumexp().backward();
        assertThat(logits.grad().toFloatArray()).containsExactly(0.5f, 0.5f);
    }

    @Test
    void aLoneArgumentOfNormIsItsOrder() {
        Tensor x = Tensor.of(new float[] {3, -4, 0, 0}, 2, 2);
        assertThat(x.norm(1).item()).isEqualTo(7);
        assertThat(x.norm(2, 1).toFloatArray()).containsExactly(5, 0);
    }

    @Test
    void integersDoNotPassThroughDouble() {
        long odd = (1L << 53) + 1;
        assertThat(Tensor.scalar(odd, DType.I64).toLongArray()).containsExactly(odd);
        assertThat(Tensor.full(odd, DType.I64, 2).toLongArray()).containsExactly(odd, odd);
        assertThat(Tensor.arange(2).fillInPlace(odd).toLongArray()).containsExactly(odd, odd);
        assertThat(Tensor.of(new long[] {-5, odd, odd + 9})
                        .clampInPlace(0, odd + 2)
                        .toLongArray())
                .containsExactly(0, odd, odd + 2);
    }

    @Test
    void anIntegerTensorIsNotFilledThroughF32() {
        Tensor second = Tensor.of(new boolean[] {false, true});
        assertThat(Tensor.arange(2).maskedFill(second, -1e9 - 1).toLongArray()).containsExactly(0, -1_000_000_001);
    }

    @Test
    void aBiasAloneChoosesTheDimensionsOfLayerNorm() {
        Tensor x = Tensor.of(new float[] {1, 1, 3, 3}, 2, 2);
        assertThat(x.layerNorm(null, Tensor.ones(2, 2), 0).toFloatArray()).containsExactly(0, 0, 2, 2);
    }

    /** The manual gives these for PyTorch's x[mask] and x.std(1, False), whose nearest spellings mean something else. */
    @Test
    void aMaskOfRowsAndABiasedDeviationGiveWhatPyTorchGives() {
        Tensor x = Tensor.of(new float[] {1, 3, 10, 20}, 2, 2);
        Tensor mask = x.select(1, 0).gt(5);
        assertThat(x.indexSelect(0, mask.nonzero().flatten()).toFloatArray()).containsExactly(10, 20);
        assertThatIllegalArgumentException()
                .isThrownBy(() -> x.indexSelect(0, mask))
                .withMessageContaining("x.indexSelect(0, mask.nonzero().flatten())");
        assertThat(x.std(new int[] {1}, 0, false).toFloatArray()).containsExactly(1, 5);
    }
}
