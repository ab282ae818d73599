package dev.mezzo.tests;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.amp.Autocast;
import dev.mezzo.amp.GradScaler;
import dev.mezzo.amp.LossScale;
import dev.mezzo.core.DType;
import dev.mezzo.core.Memory;
import dev.mezzo.core.MemoryLimitException;
import dev.mezzo.models.examples.gpt.Gpt;
import dev.mezzo.nn.AdamW;
import dev.mezzo.nn.BatchNorm;
import dev.mezzo.nn.Conv2d;
import dev.mezzo.nn.Flatten;
import dev.mezzo.nn.Gradients;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.MaxPool2d;
import dev.mezzo.nn.Optimizer;
import dev.mezzo.nn.Sequential;
import dev.mezzo.tensor.ConvOptions;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.Observer;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** A training step that fails, wherever it does, leaks nothing and can be taken again. */
class FailureMidwayTest {
    /** The collection that comes before each refusal would be slow, and would sweep up the leaks. */
    @Test
    @Tag("heavy")
    void aStepFailsInEachOperationAndAtEachAllocation() throws IOException {
        Jvm.assertSucceeds(Training.class, "-XX:+DisableExplicitGC", "-Xmn256m");
    }

    static final class Training {
        private static final Pattern REFUSAL = Pattern.compile("allocate (\\S+) bytes: (\\S+) are live");

        private final Generator random = Generator.seeded(1);
        private final Gpt gpt = new Gpt(new Gpt.Size(8, 4, 8, 2, 1), random);
        private final Layer cnn = new Sequential(
                new Conv2d(1, 2, 3, ConvOptions.DEFAULT, random), new BatchNorm(2), new MaxPool2d(2), new Flatten());
        private final List<Tensor> parameters = new Sequential(gpt, cnn).parameters();
        private final Optimizer optimizer = new AdamW(parameters, 1e-2);
        private final GradScaler scaler = GradScaler.of(DType.F16, LossScale.fixed(8));
        private final Tensor tokens = random.randint(0, 8, 2, 4).persist();

        public static void main(String[] arguments) {
            List<String> expected = undisturbed();
            assertThat(Memory.liveBytes()).isZero();
            Training training;
            try (var _ = MemoryScope.open()) {
                training = new Training();
            }
            int operations = 0;
            int refusals = 0;
            for (int more; (more = training.failIn(operations)) >= 0; operations++) {
                refusals += more;
            }
            assertThat(operations).isGreaterThan(50);
            assertThat(refusals).isGreaterThan(operations / 2);

            training.optimizer.zeroGrad();
            training.findGradients();
            List<String> before = training.weights();
            assertThat(squeeze(
                            training::update,
                            () -> assertThat(training.weights()).isEqualTo(before)))
                    .isGreaterThanOrEqualTo(training.parameters.size());
            assertThat(training.weights()).isEqualTo(expected).isNotEqualTo(before);
            training.free();
            assertThat(Memory.liveBytes()).isZero();
        }

        private static List<String> undisturbed() {
            try (var _ = MemoryScope.open()) {
                Training training = new Training();
                training.findGradients();
                training.update(() -> {});
                List<String> weights = training.weights();
                training.free();
                return weights;
            }
        }

        /** Work that is told where to make memory scarce. */
        private interface Work {
            void run(Runnable pinch);
        }

        /** Runs work with no room, then with just enough for the allocation that failed, and so on. Counts the failures. */
        private static int squeeze(Work work, Runnable afterFailure) {
            long needed = 0;
            for (int failures = 0; ; failures++) {
                long limit = needed;
                try {
                    work.run(() -> Memory.setLimit(limit));
                    return failures;
                } catch (MemoryLimitException refusal) {
                    Matcher sizes = REFUSAL.matcher(refusal.getMessage());
                    assertThat(sizes.find()).isTrue();
                    needed = number(sizes.group(1)) + number(sizes.group(2));
                    assertThat(needed).isGreaterThan(limit);
                } finally {
                    Memory.setLimit(Long.MAX_VALUE);
                }
                afterFailure.run();
            }
        }

        private static long number(String grouped) {
            return Long.parseLong(grouped.replaceAll("\\D", ""));
        }

        /**
         * Squeezes one operation, forward or backward, and throws from inside it once it fits. Returns how often memory
         * ran out, or -1 if the pass has fewer operations.
         */
        private int failIn(int operation) {
            long live = Memory.liveBytes();
            Runnable leaksNothing = () -> {
                optimizer.zeroGrad();
                assertThat(Memory.liveBytes())
                        .as("after operation %d", operation)
                        .isEqualTo(live);
            };
            AtomicInteger ended = new AtomicInteger();
            int refusals = squeeze(pinch -> abandonAfter(operation, ended, pinch), leaksNothing);
            leaksNothing.run();
            return ended.get() > operation ? refusals : -1;
        }

        private void abandonAfter(int operation, AtomicInteger ended, Runnable pinch) {
            ended.set(0);
            Observer saboteur = _ -> {
                if (ended.incrementAndGet() == operation) {
                    pinch.run();
                } else if (ended.get() > operation) {
                    throw new CancellationException();
                }
            };
            try (var _ = Observer.CURRENT.set(saboteur)) {
                findGradients();
            } catch (CancellationException _) {
                // As planned.
            }
        }

        private void findGradients() {
            try (var _ = MemoryScope.open();
                    var _ = Autocast.to(DType.F16)) {
                Tensor logits = gpt.forward(tokens);
                Tensor features = cnn.forward(logits.unsqueeze(1));
                scaler.backward(logits.crossEntropy(tokens).add(features.mean()));
            }
        }

        private void update(Runnable pinch) {
            pinch.run();
            // A norm that is never reached, since clipping twice would round twice.
            Gradients.clipNorm(parameters, 1e9);
            assertThat(scaler.step(optimizer)).isTrue();
        }

        private List<String> weights() {
            return parameters.stream()
                    .map(weight -> Arrays.toString(weight.toFloatArray()))
                    .toList();
        }

        private void free() {
            optimizer.free();
            gpt.free();
            cnn.free();
            tokens.free();
        }
    }
}
