package dev.mezzo.tensor;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.mezzo.core.Memory;
import dev.mezzo.core.MemoryLimitException;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class MemoryScopeTest {
    private long start;

    @BeforeEach
    void collectWhatOtherTestsLeft() {
        Memory.trim();
        start = Memory.liveBytes();
    }

    @Test
    void aTensorAndItsViewAreFreedWithTheirScopeAndClosingAgainDoesNothing() {
        MemoryScope scope = MemoryScope.open();
        Tensor tensor = Tensor.ones(2, 3);
        Tensor view = tensor.transpose(0, 1);
        scope.close();
        scope.close();
        assertThatIllegalStateException().isThrownBy(tensor::toFloatArray).withMessageContaining("has been freed");
        assertThatIllegalStateException()
                .isThrownBy(view::exp)
                .withMessageStartingWith("exp: the F32 tensor of shape [3, 2]");
        assertThat(Memory.liveBytes()).isEqualTo(start);
    }

    @Test
    void aResultBelongsToTheInnermostScopeAndNotToItsOperands() {
        try (var _ = MemoryScope.open()) {
            Tensor outer = Tensor.ones(4);
            Tensor sum;
            Tensor alias;
            try (var _ = MemoryScope.open()) {
                sum = outer.add(outer);
                alias = outer.contiguous();
            }
            assertThatIllegalStateException().isThrownBy(sum::toFloatArray);
            assertThatIllegalStateException().isThrownBy(alias::toFloatArray);
            assertThat(outer.toFloatArray()).containsExactly(1, 1, 1, 1);
        }
    }

    @Test
    void keepMovesOneScopeOutAndPersistOutOfAll() {
        Tensor kept;
        Tensor persisted;
        try (var _ = MemoryScope.open()) {
            try (var _ = MemoryScope.open()) {
                kept = Tensor.arange(4).slice(0, 1, 3).keep();
                persisted = Tensor.scalar(5f).persist();
            }
            assertThat(kept.toLongArray()).containsExactly(1, 2);
        }
        assertThatIllegalStateException().isThrownBy(kept::toLongArray);
        assertThat(persisted.item()).isEqualTo(5);
        persisted.free();
        assertThat(Memory.liveBytes()).isEqualTo(start);
    }

    @Test
    void readingAndWritingThroughAMaskLeavesNoHiddenTemporary() {
        for (int i = 0; i < 1000; i++) {
            try (var _ = MemoryScope.open()) {
                Tensor x = Tensor.ones(32, 32);
                Tensor mask = x.tril(0).eq(0);
                x.copyInPlace(Tensor.where(mask, x.mul(2), x).maskedFill(mask.logicalNot(), 0));
                assertThat(x.sum().item()).isEqualTo(32 * 31);
            }
            assertThat(Memory.liveBytes()).isEqualTo(start);
        }
    }

    @Test
    void aGraphThatIsNeverRunBackwardIsFreedWithItsScope() {
        try (var _ = MemoryScope.open()) {
            assertThat(Tensor.ones(100).requiresGrad(true).exp().mul(2).tanh().requiresGrad())
                    .isTrue();
        }
        assertThat(Memory.liveBytes()).isEqualTo(start);
    }

    @Test
    void aGradientMadeInsideAScopeLastsAsLongAsItsLeaf() {
        Tensor weight = Tensor.ones(3).requiresGrad(true);
        try (var _ = MemoryScope.open()) {
            weight.mul(2).sum().backward();
        }
        try (var _ = MemoryScope.open()) {
            assertThat(weight.grad().toFloatArray()).containsExactly(2, 2, 2);
        }
        weight.free();
        assertThat(Memory.liveBytes()).isEqualTo(start);
    }

    @Test
    void scopesCloseInOrderAndOnTheirOwnThread() {
        try (MemoryScope outer = MemoryScope.open();
                MemoryScope inner = MemoryScope.open()) {
            assertThatIllegalStateException().isThrownBy(outer::close).withMessageContaining("still open");
            assertThatThrownBy(CompletableFuture.runAsync(inner::close, Thread::startVirtualThread)::join)
                    .hasMessageContaining("belongs to");
        }
    }

    @Test
    void runningOutOfMemoryAtAnyPointOfAStepLeaksNothing() {
        int failures = 0;
        for (long allowed = 0; allowed < 16 * 4096; allowed += 4096) {
            Memory.setLimit(start + allowed);
            try (var _ = MemoryScope.open()) {
                Tensor x = Tensor.ones(32, 32).requiresGrad(true);
                x.matmul(x).gelu().softmax(-1).mul(x).sum().backward();
            } catch (MemoryLimitException _) {
                failures++;
            } finally {
                Memory.setLimit(Long.MAX_VALUE);
            }
            assertThat(Memory.liveBytes()).isEqualTo(start);
        }
        // Forward alone holds five tensors of 4096 bytes, and the last tries must get through.
        assertThat(failures).isBetween(6, 15);
    }
}
