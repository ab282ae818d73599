package dev.mezzo.tensor;

import static dev.mezzo.core.DType.F32;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.within;

import dev.mezzo.core.Memory;
import dev.mezzo.testing.MemoryScoped;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Gradients as values, kept graphs, and what a graph holds. */
@MemoryScoped
class GradientValuesTest {
    private static Tensor leaf(float... values) {
        return Tensor.of(values).requiresGrad(true);
    }

    @Test
    void gradientsAreReturnedAndNotStored() {
        Tensor x = leaf(2, 3);
        Tensor unused = leaf(1);
        Tensor square = x.mul(x);
        List<Tensor> gradients = Autograd.gradients(square.mul(x).sum(), List.of(x, square, unused));
        assertThat(gradients)
                .map(Tensor::toFloatArray)
                .containsExactly(new float[] {12, 27}, new float[] {2, 3}, new float[] {0});
        assertThat(x.grad()).isNull();
    }

    @Test
    void aKeptGraphServesASecondPass() {
        Tensor x = leaf(3);
        Tensor loss = x.mul(x).sum();
        try (var _ = Autograd.keepGraph()) {
            loss.backward();
        }
        loss.backward();
        assertThat(x.grad().item()).isEqualTo(12);
        assertThatIllegalStateException().isThrownBy(loss::backward);
    }

    @Test
    void aGradientThatWasSetIsACopyAndIsAddedTo() {
        Tensor x = leaf(1, 1);
        Tensor given = Tensor.of(new double[] {5, 6});
        x.setGrad(given);
        given.fillInPlace(0);
        x.sum().backward();
        assertThat(x.grad().dtype()).isEqualTo(F32);
        assertThat(x.grad().toFloatArray()).containsExactly(6, 7);
        assertThatIllegalArgumentException()
                .isThrownBy(() -> x.setGrad(Tensor.ones(3)))
                .withMessageContainingAll("[2]", "[3]");
    }

    @Test
    void theGraphHoldsASavedTensorThatWasMadeOutside() {
        Tensor x = leaf(1);
        Tensor y;
        try (var _ = MemoryScope.open()) {
            Tensor factor = Tensor.of(new float[] {7});
            y = Operation.named("timesOutsider")
                    .apply(
                            call -> {
                                call.gradient(0, dy -> dy.mul(factor), factor);
                                return call.argument(0).mul(factor);
                            },
                            x)
                    .persist();
        }
        y.sum().backward();
        y.free();
        assertThat(x.grad().item()).isEqualTo(7);
    }

    @Test
    void aMaskThatIsNotRecordedCostsAttentionNothing() {
        Tensor x = Tensor.ones(2048, 8);
        AttentionOptions options =
                AttentionOptions.FULL.withMask(Tensor.zeros(1, 2048).requiresGrad(true));
        long before = Memory.liveBytes();
        Memory.resetPeak();
        try (var _ = Autograd.off()) {
            assertThat(x.attention(x, x, options).mean().item()).isCloseTo(1, within(1e-5));
        }
        assertThat(Memory.peakBytes() - before).isLessThan(1 << 20);
    }

    @Test
    void theAdviceForAMaskOfIntegersKeepsItsMeaning() {
        Tensor x = Tensor.ones(2, 2);
        assertThatIllegalArgumentException()
                .isThrownBy(() -> x.attention(x, x, AttentionOptions.FULL.withMask(Tensor.of(new long[] {1, 0}))))
                .withMessageContaining("BOOL")
                .withMessageNotContaining("to(F32)");
    }

    @Test
    void aRemaindersGradientFitsWhereItsQuotientDoesNot() {
        Tensor divisor = leaf(0.5f);
        Tensor.scalar(0x1p127f).remainder(divisor).mul(0.25).sum().backward();
        assertThat(divisor.grad().item()).isEqualTo(-0x1p126);
    }
}
