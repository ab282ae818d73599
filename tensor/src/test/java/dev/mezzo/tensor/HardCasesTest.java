package dev.mezzo.tensor;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.core.DType;
import dev.mezzo.core.Memory;
import dev.mezzo.tensor.spi.Tensors;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Inputs on which a plain implementation cancels, races, or takes far more memory than the job needs. */
class HardCasesTest {
    @ParameterizedTest
    @ValueSource(doubles = {1000.1, 10000.1, 54321.7})
    void layerNormOfAConstantRowIsZero(double value) {
        assertThat(Tensor.full(value, DType.F32, 3, 768)
                        .layerNorm(null, null, 1e-5)
                        .abs()
                        .max()
                        .item())
                .isZero();
    }

    @Test
    void aMatrixThatServesAWholeBatchGetsItsGradientFromOneProduct() {
        Tensor weight = Tensor.ones(64, 64).requiresGrad(true);
        Tensor batch = Tensor.ones(256, 64, 1);
        assertThat(peakOf(() -> weight.matmul(batch).sum().backward())).isLessThan(256 * 64 * 64 * 4 / 8);
        assertThat(weight.grad().toFloatArray()).containsOnly(256);
    }

    @Test
    void anExpandedMaskStaysSmall() {
        Tensor x = Tensor.ones(4, 256, 1);
        Tensor mask = Tensor.ones(DType.BOOL, 256).expand(4, 256, 256);
        long peak = peakOf(() -> assertThat(
                        x.attention(x, x, AttentionOptions.FULL.withMask(mask)).toFloatArray())
                .containsOnly(1));
        assertThat(peak).isLessThan(256 * 256);
    }

    @Test
    void aParameterConvertedAfterForwardGetsAGradientOfItsNewDtype() {
        Tensor weight = Tensor.ones(2).requiresGrad(true);
        Tensor loss = weight.mul(3).sum();
        Tensors.convert(weight, DType.BF16);
        loss.backward();
        assertThat(weight.grad().dtype()).isEqualTo(DType.BF16);
        assertThat(weight.grad().toFloatArray()).containsExactly(3, 3);
    }

    @Test
    void float8OperandsOfLinearTakeTheDtypeOfTheBias() {
        Tensor ones = Tensor.ones(DType.F8_E4M3, 2, 2);
        assertThat(ones.linear(ones, Tensor.ones(DType.F16, 2)).dtype()).isEqualTo(DType.F16);
    }

    @Test
    void aSavedValueOutlivesAnotherThreadsBackwardPassWhileARuleRuns() {
        Thread slowThread = Thread.currentThread();
        Tensor[] loss = new Tensor[1];
        long[] freedMeanwhile = new long[1];
        loss[0] = Operation.named("slow")
                .apply(
                        call -> {
                            Tensor saved = Tensor.ones(1 << 16);
                            call.gradient(
                                    0,
                                    dy -> {
                                        if (Thread.currentThread().equals(slowThread)) {
                                            long before = Memory.liveBytes();
                                            CompletableFuture.runAsync(loss[0]::backward, Thread::startVirtualThread)
                                                    .join();
                                            freedMeanwhile[0] = before - Memory.liveBytes();
                                        }
                                        return dy;
                                    },
                                    saved);
                            return call.argument(0).copy();
                        },
                        Tensor.scalar(1f).requiresGrad(true));
        Memory.trim();
        loss[0].backward();
        assertThat(freedMeanwhile[0]).isLessThan(1 << 16);
    }

    private static long peakOf(Runnable work) {
        Memory.trim();
        Memory.resetPeak();
        long before = Memory.liveBytes();
        try (var _ = MemoryScope.open()) {
            work.run();
        }
        return Memory.peakBytes() - before;
    }
}
