package dev.mezzo.spark;

import static dev.mezzo.core.DType.BF16;
import static dev.mezzo.core.DType.F16;
import static dev.mezzo.core.DType.F32;
import static dev.mezzo.core.DType.I8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.within;

import dev.mezzo.amp.GradScaler;
import dev.mezzo.amp.Policy;
import dev.mezzo.core.DType;
import dev.mezzo.core.Memory;
import dev.mezzo.io.Checkpoint;
import dev.mezzo.io.Safetensors;
import dev.mezzo.nn.Activation;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Linear;
import dev.mezzo.nn.Optimizer;
import dev.mezzo.nn.Sequential;
import dev.mezzo.nn.Sgd;
import dev.mezzo.spark.internal.Batching;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Encoders;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class DataParallelTest extends Cluster {
    private static final int EXAMPLES = 100;
    private static final int BATCH = 12;
    private static final DataParallelOptions EXACT =
            DataParallelOptions.DEFAULT.withBatchSize(BATCH).withPrecision(F32).withUpdatesIn(F32);
    private static final List<Integer> ALL =
            IntStream.range(0, EXAMPLES).boxed().toList();

    /** Has a partition from each bound to the next. */
    private static JavaRDD<Integer> examples(int... bounds) {
        return spark.parallelize(
                        IntStream.range(0, bounds.length - 1).boxed().collect(Collectors.toList()), bounds.length - 1)
                .flatMap(rank -> IntStream.range(bounds[rank], bounds[rank + 1]).iterator());
    }

    private static List<Integer> batch(long step, long from, long to) {
        return LongStream.of(new Batching(EXAMPLES, BATCH, 0).batch(step, from, to))
                .mapToObj(index -> (int) index)
                .toList();
    }

    private static float[] state(Layer model) {
        return Tensor.cat(
                        model.state().values().stream()
                                .map(tensor -> tensor.to(F32).reshape(-1))
                                .toList(),
                        0)
                .toFloatArray();
    }

    private static void learn(Learner<Layer, Integer> learner, Layer model, Optimizer optimizer, List<Integer> batch) {
        try (var _ = MemoryScope.open()) {
            learner.loss(model, batch).backward();
            learner.beforeStep(model);
            optimizer.step();
            optimizer.zeroGrad();
        }
    }

    private static float[] oneMachine(Regression learner, int steps) {
        Layer model = learner.model(Generator.seeded(0));
        Optimizer optimizer = learner.optimizer(model);
        IntStream.range(0, steps).forEach(step -> learn(learner, model, optimizer, batch(step, 0, EXAMPLES)));
        return state(model);
    }

    private static float[] trained(
            Learner<Layer, Integer> learner, JavaRDD<Integer> examples, DataParallelOptions options, int steps)
            throws IOException {
        try (var training = DataParallel.of(learner, examples, options)) {
            training.trainUntil(steps);
            return state(training.model());
        }
    }

    @Test
    void averagingAtEveryStepMatchesOneMachineAndResumesAnywhere(@TempDir Path folder) throws IOException {
        Path file = folder.resolve("run.safetensors");
        try (var training = DataParallel.of(Regression.PLAIN, examples(0, 3, 3, 80, EXAMPLES), EXACT)) {
            training.trainUntil(12);
            assertThat(state(training.model())).containsExactly(oneMachine(Regression.PLAIN, 12), within(1e-6f));
            training.save(file);
        }
        Layer model = Regression.PLAIN.model(Generator.seeded(1));
        Optimizer optimizer = Regression.PLAIN.optimizer(model);
        Checkpoint.load(file, Map.of("model", model, "optimizer", optimizer, "scaler", GradScaler.of(F32)));
        learn(Regression.PLAIN, model, optimizer, batch(12, 0, EXAMPLES));
        Checkpoint.save(file, Map.of("model", model, "optimizer", optimizer, "random", Generator.seeded(0)), Map.of());

        try (var training = DataParallel.of(
                Regression.PLAIN, session.createDataset(ALL, Encoders.INT()).coalesce(1), EXACT)) {
            training.load(file);
            training.trainUntil(18);
            assertThat(state(training.model())).containsExactly(oneMachine(Regression.PLAIN, 18), within(1e-6f));
        }
    }

    @Test
    void localStepsEndInTheWeightedMeanAndResumeWithTheirMomentum(@TempDir Path folder) throws IOException {
        double[] mean = new double[oneMachine(Regression.PLAIN, 0).length];
        for (int[] part : new int[][] {{0, 25}, {25, EXAMPLES}}) {
            Layer model = Regression.PLAIN.model(Generator.seeded(0));
            Optimizer optimizer = Regression.PLAIN.optimizer(model);
            IntStream.range(0, 3)
                    .forEach(step -> learn(Regression.PLAIN, model, optimizer, batch(step, part[0], part[1])));
            float[] state = state(model);
            Arrays.setAll(mean, i -> mean[i] + state[i] * (part[1] - part[0]) / (double) EXAMPLES);
        }
        DataParallelOptions local = EXACT.withLocalSteps(3);
        assertThat(trained(Regression.PLAIN, examples(0, 25, 25, EXAMPLES), local.withOuterStep(1, 0), 3))
                .containsExactly(Tensor.of(mean).toFloatArray(), within(1e-6f));

        Path file = folder.resolve("run.safetensors");
        try (var first = DataParallel.of(Regression.PLAIN, examples(0, EXAMPLES), local);
                var second = DataParallel.of(Regression.PLAIN, examples(0, 0, EXAMPLES), local);
                var everyStep = DataParallel.of(Regression.PLAIN, examples(0, 50, EXAMPLES), EXACT)) {
            first.trainUntil(6);
            first.save(file);
            first.trainUntil(11);
            second.load(file);
            second.trainUntil(11);
            everyStep.load(file);

            assertThat(state(second.model())).isEqualTo(state(first.model()));
            assertThat(everyStep.steps()).isEqualTo(6);
        }
    }

    /** Its gradient is always the same, with one part so large that 8 bits round all the others to zero. */
    private record Lopsided() implements Learner<Layer, Integer> {
        @Override
        public Layer model(Generator random) {
            // No layer registers this, so it must be made outside any memory scope.
            Tensor one = Tensor.ones(1);
            return new Sequential(new Linear(Tensor.zeros(1, 256), null), Activation.of(one::mul));
        }

        @Override
        public Optimizer optimizer(Layer model) {
            return new Sgd(model.parameters(), 1);
        }

        @Override
        public Tensor loss(Layer model, List<Integer> examples) {
            return model.forward(Tensor.cat(List.of(Tensor.full(127, F32, 1), Tensor.full(0.301, F32, 255)), 0))
                    .sum();
        }
    }

    @ParameterizedTest
    @CsvSource({"I8, 260, 0.5", "BF16, 512, 0.001"})
    void whatRoundingLostIsCarriedOver(DType updates, int bytes, double halfAStep) throws IOException {
        // More rounds than one chain of them has.
        int steps = updates == I8 ? 36 : 8;
        try (var training = DataParallel.of(new Lopsided(), examples(0, 48, 96), EXACT.withUpdatesIn(updates))) {
            training.trainUntil(steps);

            assertThat((double) state(training.model())[1]).isCloseTo(-0.301 * steps, within(halfAStep * 1.3));
            assertThat(training.bytesOfLastRound()).isEqualTo(3L * bytes);
        }
    }

    @Test
    void anOverflowOnOnePartitionSkipsTheStepOnAll(@TempDir Path folder) throws IOException {
        Regression poisoned = new Regression(false, batch(2, 50, EXAMPLES).getFirst());
        assertThat(trained(poisoned, examples(0, 50, EXAMPLES), EXACT, 5))
                .containsExactly(oneMachine(poisoned, 5), within(1e-6f));

        Path file = folder.resolve("run.safetensors");
        try (var training = DataParallel.of(
                new Regression(true, poisoned.poison()),
                examples(0, 50, EXAMPLES),
                EXACT.withPrecision(F16).withLocalSteps(4))) {
            float[] before = state(training.model());
            training.round();
            training.save(file);

            assertThat(state(training.model())).isEqualTo(before);
            assertThat(training.skippedSteps()).isEqualTo(4);
            assertThat(Safetensors.load(file).get("scaler.scale").item()).isEqualTo(32768);
            assertThat(Safetensors.load(file)
                            .get("optimizer.model.0.weight.step")
                            .item())
                    .isZero();
        }
    }

    @Test
    void runningStatisticsAreTheWeightedMean() throws IOException {
        Regression learner = new Regression(true, -1);
        Layer model = learner.model(Generator.seeded(0));
        model.forward(Regression.inputs(batch(0, 0, EXAMPLES)));

        try (var training = DataParallel.of(learner, examples(0, 25, EXAMPLES), EXACT)) {
            training.round();
            assertThat(training.model().state().get("1.running_mean").toFloatArray())
                    .containsExactly(model.state().get("1.running_mean").toFloatArray(), within(1e-7f));
        }
    }

    /** Once the test has made the file, the executor that finds it puts its process id there and waits to be killed. */
    private record Stalling(Regression inner, String signal) implements Learner<Layer, Integer> {
        @Override
        public Layer model(Generator random) {
            return inner.model(random);
        }

        @Override
        public Optimizer optimizer(Layer model) {
            return inner.optimizer(model);
        }

        @Override
        public Tensor loss(Layer model, List<Integer> examples) {
            if (new File(signal)
                    .renameTo(new File(signal + "." + ProcessHandle.current().pid()))) {
                while (true) {
                    LockSupport.park();
                }
            }
            return inner.loss(model, examples);
        }
    }

    @Test
    void killingAnExecutorInMidRoundLeavesTheSameBitsAndLiveBytesStayFlat(@TempDir Path folder) throws Exception {
        Learner<Layer, Integer> learner =
                new Stalling(new Regression(true, -1), folder.resolve("stall").toString());
        DataParallelOptions options =
                EXACT.withBatchSize(20).withPrecision(BF16).withUpdatesIn(I8).withLocalSteps(2);
        int steps = 80;
        float[] undisturbed;
        try (var training = DataParallel.of(learner, examples(0, 40, EXAMPLES), options)) {
            double firstLoss = training.round();
            training.trainUntil(8);
            Map<Long, Long> live = ask(Memory::liveBytes);
            long driver = Memory.liveBytes();
            training.trainUntil(steps - 2);

            assertThat(training.round()).isLessThan(firstLoss / 3);
            assertThat(ask(Memory::liveBytes))
                    .containsOnlyKeys(live.keySet())
                    .allSatisfy((executor, bytes) -> assertThat(bytes).isBetween(1L, live.get(executor)));
            assertThat(Memory.liveBytes()).isLessThanOrEqualTo(driver);
            assertThat(spark.getPersistentRDDs()).hasSize(2);
            undisturbed = state(training.model());
        }

        try (var training = DataParallel.of(learner, examples(0, 40, EXAMPLES), options)) {
            training.trainUntil(steps - 10);
            Files.createFile(folder.resolve("stall"));
            CompletableFuture<Void> rest = CompletableFuture.runAsync(() -> training.trainUntil(steps));
            while (Files.exists(folder.resolve("stall")) && !rest.isDone()) {
                Thread.sleep(10);
            }
            ProcessHandle stalled = ProcessHandle.current()
                    .descendants()
                    .filter(child -> Files.exists(folder.resolve("stall." + child.pid())))
                    .findAny()
                    .orElseThrow();
            stalled.destroyForcibly();
            rest.get(2, TimeUnit.MINUTES);

            assertThat(state(training.model())).isEqualTo(undisturbed);
            assertThat(ask(() -> 0L)).doesNotContainKey(stalled.pid());
        }
    }

    @Test
    void misuseSaysWhatToDo() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> DataParallel.of(Regression.PLAIN, examples(0, 0), EXACT))
                .withMessageContaining("no example");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> EXACT.withUpdatesIn(F16))
                .withMessageContaining("F32, BF16 or I8");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> DataParallel.of(
                        Regression.PLAIN,
                        examples(0, 1),
                        EXACT.withPolicy(Policy.standard().exceptLayer("head"))))
                .withMessageContaining("'head'");
    }
}
