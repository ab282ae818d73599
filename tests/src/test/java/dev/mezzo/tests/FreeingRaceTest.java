package dev.mezzo.tests;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.core.DType;
import dev.mezzo.core.Memory;
import dev.mezzo.nn.Linear;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Operation;
import dev.mezzo.tensor.Tensor;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.function.Function;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** One thread frees or replaces what another computes on, which ends in the right result or an exception. */
@Timeout(300)
class FreeingRaceTest {
    private static final int SIDE = 8;

    private final ExecutorService other = Executors.newSingleThreadExecutor();
    private long live;

    @BeforeEach
    void collectWhatOtherTestsLeft() {
        Memory.trim();
        live = Memory.liveBytes();
    }

    @AfterEach
    void nothingLeaksOrIsFreedTwice() {
        other.close();
        assertThat(Memory.liveBytes()).isEqualTo(live);
    }

    @Test
    void anOperationUnderWayKeepsItsArgumentsWhenTheirScopeCloses() {
        CompletableFuture<Boolean> begun = new CompletableFuture<>();
        CompletableFuture<Boolean> closed = new CompletableFuture<>();
        CompletableFuture<Double> sum;
        try (var _ = MemoryScope.open()) {
            Tensor x = ones();
            Function<Operation.Call, Tensor> slowSum = call -> {
                begun.complete(true);
                closed.join();
                return call.argument(0).sum();
            };
            sum = CompletableFuture.supplyAsync(
                    () -> {
                        try (var _ = MemoryScope.open()) {
                            return Operation.named("slowSum").apply(slowSum, x).item();
                        }
                    },
                    other);
            begun.join();
        }
        spoilFreedMemory();
        closed.complete(true);
        assertThat(sum.join()).isEqualTo(SIDE * SIDE);
    }

    @Test
    void closingAScopeDuringForwardAndBackward() {
        race(
                (Consumer<Tensor> share) -> {
                    try (var _ = MemoryScope.open()) {
                        share.accept(ones().requiresGrad(true));
                    }
                },
                x -> {
                    Tensor y = x.matmul(x.transpose(0, 1)).mul(x);
                    assertThat(y.toFloatArray()).containsOnly(SIDE);
                    x.zeroGrad();
                    y.sum().backward();
                    assertThat(Objects.requireNonNull(x.grad()).toFloatArray()).containsOnly(3 * SIDE);
                });
    }

    @Test
    void castingAndFreeingALayerWhileItsWeightIsRead() {
        race(
                (Consumer<Tensor> share) -> {
                    Linear layer = new Linear(ones(), null);
                    share.accept(layer.weight());
                    for (DType dtype : List.of(DType.BF16, DType.F64, DType.F16, DType.F32)) {
                        layer.to(dtype);
                        spoilFreedMemory();
                    }
                    layer.free();
                },
                weight -> assertThat(weight.mul(weight).toFloatArray()).containsOnly(1));
    }

    @Test
    void freeingALayerWhileItIsCast() {
        race(
                (Consumer<Linear> share) -> {
                    Linear layer = new Linear(ones(), null);
                    share.accept(layer);
                    layer.free();
                },
                layer -> {
                    layer.to(DType.BF16);
                    layer.to(DType.F32);
                    assertThat(layer.weight().toFloatArray()).containsOnly(1);
                });
    }

    /** The owner makes, shares and frees one thing after another, until the user has often both won and lost. */
    private <T> void race(Consumer<Consumer<T>> owner, Consumer<T> user) {
        AtomicReference<T> shared = new AtomicReference<>();
        AtomicInteger right = new AtomicInteger();
        AtomicInteger refused = new AtomicInteger();
        owner.accept(shared::set);
        CompletableFuture<Void> using = CompletableFuture.runAsync(
                () -> {
                    while (right.get() < 500 || refused.get() < 100) {
                        T used = shared.get();
                        try (var _ = MemoryScope.open()) {
                            user.accept(used);
                            right.incrementAndGet();
                        } catch (IllegalStateException e) {
                            assertThat(e).hasMessageContaining("has been freed");
                            refused.incrementAndGet();
                        }
                    }
                },
                other);
        for (int round = 0; !using.isDone(); round++) {
            int spins = 1 << (round % 16);
            owner.accept(made -> {
                shared.set(made);
                for (int i = 0; i < spins; i++) {
                    Thread.onSpinWait();
                }
            });
            spoilFreedMemory();
        }
        using.join();
    }

    private static Tensor ones() {
        return Tensor.ones(SIDE, SIDE);
    }

    /** The pool hands out first what was freed last. */
    private static void spoilFreedMemory() {
        for (DType dtype : List.of(DType.F16, DType.F32, DType.F64)) {
            Tensor.full(Double.NaN, dtype, SIDE, SIDE).free();
        }
    }
}
