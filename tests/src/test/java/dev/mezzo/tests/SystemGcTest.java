package dev.mezzo.tests;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.mezzo.core.Memory;
import dev.mezzo.core.MemoryLimitException;
import dev.mezzo.nn.AdamW;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Linear;
import dev.mezzo.nn.Optimizer;
import dev.mezzo.nn.Sequential;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.lang.ref.Reference;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** When Mezzo calls {@code System.gc()}, by the JVM's own log. The heap is too large to need a collection itself. */
@Tag("heavy")
class SystemGcTest {
    private static final long MIB = 1 << 20;
    private static final long FLOATS_IN_8_MIB = 2 * MIB;

    private static long calls(Class<?> program) throws IOException {
        return Jvm.assertSucceeds(program, "-XX:+UseSerialGC", "-Xmn512m", "-Xmx1g", "-Xlog:gc")
                .lines()
                .filter(line -> line.contains("System.gc()"))
                .count();
    }

    @Test
    void neverForWhatScopesAndTheirGraphsHold() throws IOException {
        assertThat(calls(Scoped.class)).isZero();
    }

    @Test
    void notAgainForUnscopedTensorsThatSurvivedOnce() throws IOException {
        assertThat(calls(LargeModel.class)).isOne();
    }

    @Test
    void neverForTheWeightsOfAModelThatTrains() throws IOException {
        assertThat(calls(Training.class)).isZero();
    }

    @Test
    void inTimeForEveryWayOfDroppingATensor() throws IOException {
        assertThat(calls(Dropping.class)).isPositive();
    }

    @Test
    void neverOnceForbidden() throws IOException {
        assertThat(calls(Forbidden.class)).isZero();
    }

    private static Tensor large() {
        return Tensor.zeros(FLOATS_IN_8_MIB);
    }

    /** Returns one number, whose graph alone holds 8 MiB for each layer. */
    private static Tensor loss(Tensor weight, int layers) {
        try (var _ = MemoryScope.open()) {
            Tensor loss = weight;
            for (int i = 0; i < layers; i++) {
                Tensor input = large();
                loss = loss.add(input.select(0, 0).mul(weight));
            }
            return loss.keep();
        }
    }

    static final class Scoped {
        public static void main(String[] arguments) {
            try (var _ = MemoryScope.open()) {
                Memory.setLimit(600 * MIB);
                assertThatThrownBy(() -> Stream.generate(SystemGcTest::large).forEach(_ -> {}))
                        .isInstanceOf(MemoryLimitException.class);
            }
            Memory.trim();
            Memory.resetPeak();
            try (var _ = MemoryScope.open()) {
                Tensor weight = Tensor.scalar(1f).requiresGrad(true).persist();
                loss(weight, 70).backward();
            }
            assertThat(Memory.peakBytes()).isGreaterThan(512 * MIB);
        }
    }

    static final class LargeModel {
        public static void main(String[] arguments) {
            List<Tensor> model = new ArrayList<>();
            for (int i = 0; i < 20; i++) {
                model.add(large());
            }
            try (var _ = MemoryScope.open()) {
                assertThat(Stream.generate(SystemGcTest::large).limit(120).toList())
                        .hasSize(120);
            } finally {
                Reference.reachabilityFence(model);
            }
        }
    }

    static final class Dropping {
        public static void main(String[] arguments) {
            Tensor weight = Tensor.scalar(1f).requiresGrad(true);
            assertBounded("made in no scope", SystemGcTest::large);
            assertBounded(
                    "the weights of models that have run",
                    () -> new Linear(large().reshape(1024, -1), null).forward(Tensor.ones(2048)));
            assertBounded("held by an unscoped graph", () -> loss(weight, 1));
            assertBounded(
                    "in a scope that a thread left open",
                    () -> CompletableFuture.runAsync(
                                    () -> {
                                        MemoryScope.open();
                                        large();
                                    },
                                    Thread.ofPlatform()::start)
                            .join());
            try (var _ = MemoryScope.open()) {
                assertBounded("persisted", () -> {
                    try (var _ = MemoryScope.open()) {
                        large().persist();
                    }
                });
                assertBounded("held by a persisted graph", () -> {
                    try (var _ = MemoryScope.open()) {
                        loss(weight, 1).persist();
                    }
                });
            }
        }

        private static void assertBounded(String how, Runnable drop) {
            Memory.trim();
            Memory.resetPeak();
            for (int i = 0; i < 50; i++) {
                drop.run();
            }
            assertThat(Memory.peakBytes()).as(how).isLessThanOrEqualTo(256 * MIB);
        }
    }

    static final class Forbidden {
        public static void main(String[] arguments) {
            Memory.allowSystemGc(false);
            Memory.setLimit(300 * MIB);
            assertThatThrownBy(
                            () -> Stream.generate(SystemGcTest::large).limit(50).forEach(_ -> {}))
                    .isInstanceOf(MemoryLimitException.class);
            Memory.trim();
        }
    }

    static final class Training {
        public static void main(String[] arguments) {
            Layer model = new Sequential(Stream.generate(() -> new Linear(Tensor.zeros(1024, 1024), null))
                    .limit(50)
                    .toList());
            Optimizer optimizer = new AdamW(model.parameters(), 1e-3);
            for (int step = 1; step <= 2; step++) {
                try (var _ = MemoryScope.open()) {
                    model.forward(Tensor.ones(1, 1024)).sum().backward();
                    optimizer.step();
                    assertThat(Stream.generate(SystemGcTest::large)
                                    .limit(60L * step)
                                    .toList())
                            .isNotEmpty();
                }
            }
        }
    }
}
