package dev.mezzo.tensor;

import static dev.mezzo.core.DType.BF16;
import static dev.mezzo.core.DType.F32;
import static dev.mezzo.core.DType.F64;
import static dev.mezzo.testing.TensorAssertions.assertClose;
import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.core.DType;
import dev.mezzo.core.Memory;
import dev.mezzo.tensor.support.Samples;
import dev.mezzo.testing.MemoryScoped;
import dev.mezzo.testing.Tolerance;
import java.util.List;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

/** Gradients of operands that serve a whole batch: their values, and that they take no memory per member. */
@MemoryScoped
class SharedOperandsTest {
    private final Samples samples = new Samples(1);

    private static long peakOf(Runnable code) {
        long before = Memory.liveBytes();
        Memory.resetPeak();
        code.run();
        return Memory.peakBytes() - before;
    }

    @Test
    void matmulSumsOverWhicheverBatchDimensionsBroadcast() {
        for (int round = 0; round < 60; round++) {
            DType dtype = samples.floating();
            long[] batch = LongStream.generate(() -> samples.size(0, 1, 2, 2, 3, 3, 3))
                    .limit(3)
                    .toArray();
            Tensor a = samples.quarters(dtype, broadcastTo(batch, 2, 5)).requiresGrad(true);
            Tensor b = samples.quarters(dtype, broadcastTo(batch, 5, 4)).requiresGrad(true);
            Tensor y = a.matmul(b);
            Tensor dy = samples.quarters(dtype, y.shape().toArray());
            y.backward(dy);

            Tensor exactA = exact(a);
            Tensor exactB = exact(b);
            exactA.unsqueeze(-1).mul(exactB.unsqueeze(-3)).sum(-2).backward(dy.to(F64));
            Tolerance.assertRoundedOnce(exactA.grad().toDoubleArray(), a.grad());
            Tolerance.assertRoundedOnce(exactB.grad().toDoubleArray(), b.grad());
        }
    }

    /** Returns a shape that lacks some leading batch dimensions, and has size 1 in some others. */
    private long[] broadcastTo(long[] batch, long rows, long columns) {
        LongStream sizes = LongStream.of(batch)
                .skip(samples.size(0, 0, 1, 2))
                .map(size -> samples.random.nextBoolean() ? size : 1);
        return LongStream.concat(sizes, LongStream.of(rows, columns)).toArray();
    }

    private static Tensor exact(Tensor x) {
        return x.detach().toCopy(F64).requiresGrad(true);
    }

    @Test
    void matmulMakesNoGradientPerMemberOfTheBatch() {
        Tensor weights = Tensor.ones(2, 1, 128, 128).requiresGrad(true);
        Tensor y = Tensor.ones(2, 100, 1, 128).matmul(weights);
        Tensor dy = y.onesLike();
        assertThat(peakOf(() -> y.backward(dy))).isLessThan(4 * 4 * weights.numel());
        assertThat(weights.grad().toFloatArray()).containsOnly(100);
    }

    @Test
    void attentionSumsTheGradientsOfSharedKeysInPieces() {
        for (DType dtype : List.of(F32, BF16)) {
            List<Tensor> operands = List.of(
                    samples.reals(dtype, 3, 27, 1, 16).requiresGrad(true),
                    samples.reals(dtype, 1024, 16).requiresGrad(true),
                    samples.reals(dtype, 3, 1, 1024, 2).requiresGrad(true));
            Tensor seen = samples.reals(F32, 27, 1, 1024).gt(-1);
            Tensor dy = samples.reals(dtype, 3, 27, 1, 2);
            Tensor y =
                    operands.get(0).attention(operands.get(1), operands.get(2), AttentionOptions.FULL.withMask(seen));
            // The keys' gradient for each of the 81 heads would be more than this.
            assertThat(peakOf(() -> y.backward(dy))).isLessThan(81L * 1024 * 16 * 4);

            List<Tensor> exact =
                    operands.stream().map(SharedOperandsTest::exact).toList();
            exact.get(0)
                    .matmul(exact.get(1).transpose(0, 1))
                    .div(4)
                    .maskedFill(seen.logicalNot(), Double.NEGATIVE_INFINITY)
                    .softmax(-1)
                    .matmul(exact.get(2))
                    .backward(dy.to(F64));
            for (int i = 0; i < 3; i++) {
                assertClose(
                        operands.get(i).grad(),
                        exact.get(i).grad().toDoubleArray(),
                        Tolerance.ofResult(dtype),
                        "operand " + i);
            }
        }
    }

    @Test
    void attentionToFrozenSharedKeysTakesLittleMemory() {
        Tensor queries = Tensor.ones(256, 1, 32).requiresGrad(true);
        Tensor memory = Tensor.ones(1024, 32);
        Tensor y = queries.attention(memory, memory, AttentionOptions.FULL);
        Tensor dy = y.onesLike();
        assertThat(peakOf(() -> y.backward(dy))).isLessThan(256 * memory.numel() * 4 / 3);
        assertThat(queries.grad().toFloatArray()).containsOnly(0);
    }
}
