package dev.mezzo.tests;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.amp.Autocast;
import dev.mezzo.amp.GradScaler;
import dev.mezzo.core.DType;
import dev.mezzo.core.Memory;
import dev.mezzo.models.examples.gpt.Gpt;
import dev.mezzo.nn.AdamW;
import dev.mezzo.nn.Gradients;
import dev.mezzo.nn.Optimizer;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Long runs do not grow. The heaps are so small that a leak of Java objects ends the run too. */
@Tag("heavy")
class BoundedMemoryTest {
    private static final long MIB = 1 << 20;

    @Test
    @EnabledOnOs(value = OS.LINUX, disabledReason = "reads resident memory from /proc")
    void tenThousandTrainingStepsLeaveLiveAndResidentMemoryFlat() throws IOException {
        Jvm.assertSucceeds(LongTraining.class, "-Xms24m", "-Xmx24m", "-XX:+AlwaysPreTouch");
    }

    @ParameterizedTest
    @ValueSource(strings = {"-XX:+UseG1GC", "-XX:+UseSerialGC"})
    void loopsThatOpenNoScopeStayBoundedUnderASmallHeap(String collector) throws IOException {
        Jvm.assertSucceeds(NoScopes.class, "-Xmx16m", collector);
    }

    static final class LongTraining {
        private final Generator random = Generator.seeded(1);
        private final Gpt model = new Gpt(new Gpt.Size(16, 8, 16, 2, 1), random);
        private final Optimizer optimizer = new AdamW(model.parameters(), 1e-3);
        private final GradScaler scaler = GradScaler.of(DType.F16);

        public static void main(String[] arguments) throws IOException {
            LongTraining training = new LongTraining();
            while (training.optimizer.steps() < 2) {
                training.step();
            }
            long live = Memory.liveBytes();
            long pooled = Memory.pooledBytes();
            // The compiler's own memory comes and goes, so each thousand steps count with their least.
            long[] resident = new long[10];
            for (int step = 0; step < 10_000; step++) {
                training.step();
                assertThat(Memory.liveBytes()).as("live at step %d", step).isEqualTo(live);
                if (step % 100 == 0) {
                    long now = residentBytes();
                    resident[step / 1000] = step % 1000 == 0 ? now : Math.min(now, resident[step / 1000]);
                }
            }
            assertThat(training.optimizer.steps()).isGreaterThan(9900);
            assertThat(Memory.pooledBytes()).isLessThan(pooled + MIB);
            assertThat(resident[9]).isLessThan(resident[2] + 64 * MIB);
        }

        private void step() {
            try (var _ = MemoryScope.open()) {
                Tensor tokens = random.randint(0, 16, 2, 8);
                Tensor loss;
                try (var _ = Autocast.to(DType.F16)) {
                    loss = model.forward(tokens).crossEntropy(tokens.flip(1));
                }
                scaler.backward(loss);
                Gradients.clipNorm(model.parameters(), 1);
                scaler.step(optimizer);
                optimizer.zeroGrad();
            }
        }

        private static long residentBytes() throws IOException {
            return Files.readAllLines(Path.of("/proc/self/status")).stream()
                    .filter(line -> line.startsWith("VmRSS"))
                    .mapToLong(line -> 1024 * Long.parseLong(line.replaceAll("\\D", "")))
                    .sum();
        }
    }

    static final class NoScopes {
        public static void main(String[] arguments) {
            // Tiny tensors weigh more on the heap than off it.
            Tensor count = Tensor.scalar(0L);
            for (int i = 0; i < 500_000; i++) {
                count = count.add(1);
            }
            assertThat(count.item()).isEqualTo(500_000);

            // Large ones, 2 GiB in all, give the collector no reason of its own to run. Their graphs are dropped too.
            Tensor weight = Tensor.ones(1 << 20).requiresGrad(true);
            for (int i = 0; i < 256; i++) {
                assertThat(weight.copy().copy().select(0, i).item()).isEqualTo(1);
            }
            assertThat(Memory.peakBytes()).isLessThanOrEqualTo(128 * MIB);
            assertThat(Memory.liveBytes() + Memory.pooledBytes()).isLessThanOrEqualTo(256 * MIB);
        }
    }
}
