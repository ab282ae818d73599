package dev.mezzo.spark;

import static dev.mezzo.core.DType.BF16;
import static dev.mezzo.core.DType.F16;
import static dev.mezzo.core.DType.F32;
import static dev.mezzo.core.DType.I8;
import static org.apache.spark.ml.functions.array_to_vector;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.mezzo.amp.GradScaler;
import dev.mezzo.amp.Policy;
import dev.mezzo.core.DType;
import dev.mezzo.core.Memory;
import dev.mezzo.io.Checkpoint;
import dev.mezzo.io.Safetensors;
import dev.mezzo.io.Weights;
import dev.mezzo.nn.Activation;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Linear;
import dev.mezzo.nn.Optimizer;
import dev.mezzo.nn.Sequential;
import dev.mezzo.nn.Sgd;
import dev.mezzo.spark.internal.BatchSampler;
import dev.mezzo.spark.internal.SerializedTensor;
import dev.mezzo.spark.internal.UpdateCodec;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.functions;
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
        return LongStream.of(new BatchSampler(EXAMPLES, BATCH, 0).batch(step, from, to))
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
                var second = DataParallel.of(Regression.PLAIN, examples(0, 0, EXAMPLES), local)) {
            first.trainUntil(6);
            first.save(file);
            first.trainUntil(11);
            second.load(file);
            second.trainUntil(11);

            assertThat(state(second.model())).isEqualTo(state(first.model()));
        }
    }

    @Test
    void resumingWithAnyOtherSettingIsRefusedByName(@TempDir Path folder) throws IOException {
        Path file = folder.resolve("run.safetensors");
        DataParallelOptions saved = EXACT.withLocalSteps(3);
        try (var training = DataParallel.of(Regression.PLAIN, examples(0, EXAMPLES), saved)) {
            training.round();
            training.save(file);
        }
        Map<String, DataParallelOptions> others = Map.of(
                "(spark.batchSize is 12 there and 13 here)", saved.withBatchSize(13),
                "(spark.localSteps is 3 there and 1 here)", saved.withLocalSteps(1),
                "(spark.updates is F32 there and I8 here)", saved.withUpdatesIn(I8),
                "(spark.precision is F32 there and BF16 here)", saved.withPrecision(BF16),
                "(spark.policy differs)", saved.withPolicy(Policy.standard().exceptLayer("0")),
                "(spark.seed is 0 there and 1 here)", saved.withSeed(1),
                "(outer.learning rate is 0.5 there and 0.7 here)", saved.withOuterStep(0.7, 0.6),
                "(outer.momentum is 0.6 there and 0.9 here)", saved.withOuterStep(0.5, 0.9));
        for (Map.Entry<String, DataParallelOptions> other : others.entrySet()) {
            assertRefused(file, examples(0, EXAMPLES), other.getValue(), other.getKey());
        }
        assertRefused(file, examples(0, 99), saved, "(spark.examples is 100 there and 99 here)");
    }

    private static void assertRefused(
            Path file, JavaRDD<Integer> examples, DataParallelOptions options, String difference) throws IOException {
        try (var training = DataParallel.of(Regression.PLAIN, examples, options)) {
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> training.load(file))
                    .withMessageContaining(difference);
            assertThat(training.steps()).isZero();
        }
    }

    /** Release 0.2.0 wrote both files in one run. */
    @Test
    void aCheckpointOfTheLastReleaseResumesToItsResult() throws IOException {
        Path release = Path.of("src/test/resources/releases/0.2.0");
        Layer expected = Regression.PLAIN.model(Generator.seeded(1));
        Weights.from(release.resolve("step-12.safetensors")).loadInto(expected);
        try (var training = DataParallel.of(Regression.PLAIN, examples(0, EXAMPLES), EXACT.withLocalSteps(3))) {
            training.load(release.resolve("step-6.safetensors"));
            assertThat(training.steps()).isEqualTo(6);
            training.trainUntil(12);
            assertThat(state(training.model())).containsExactly(state(expected), within(1e-6f));
        }
    }

    private record OnRows() implements Learner<Layer, Row> {
        @Override
        public Layer model(Generator random) {
            return Regression.PLAIN.model(random);
        }

        @Override
        public Optimizer optimizer(Layer model) {
            return Regression.PLAIN.optimizer(model);
        }

        @Override
        public Tensor loss(Layer model, List<Row> rows) {
            return Regression.PLAIN.loss(
                    model, rows.stream().map(row -> row.getInt(0)).toList());
        }
    }

    private static void dropCachedPartitions() {
        spark.getPersistentRDDs().values().forEach(rdd -> rdd.unpersist(true));
    }

    @Test
    void aPartitionThatIsComputedAgainMustHaveTheSameExamplesInTheSameOrder() throws IOException {
        Dataset<Row> rows = session.range(0, EXAMPLES, 1, 2)
                .selectExpr(
                        "int(id)",
                        "'text' as text",
                        "array(id, 1) as list",
                        "binary('bytes') as bytes",
                        "map(id, date'2020-01-01') as map")
                .withColumn("vector", array_to_vector(functions.col("list")));
        try (var undisturbed = DataParallel.of(new OnRows(), rows, EXACT);
                var training = DataParallel.of(new OnRows(), rows, EXACT)) {
            undisturbed.trainUntil(3);
            training.round();
            dropCachedPartitions();
            training.trainUntil(3);
            assertThat(state(training.model())).isEqualTo(state(undisturbed.model()));
        }

        JavaRDD<Integer> shuffled = examples(0, EXAMPLES).glom().flatMap(all -> {
            List<Integer> order = new ArrayList<>(all);
            Collections.shuffle(order);
            return order.iterator();
        });
        try (var training = DataParallel.of(Regression.PLAIN, shuffled, EXACT)) {
            training.round();
            dropCachedPartitions();
            assertThatThrownBy(training::round).hasMessageContaining("its examples or their order changed");
            assertThat(training.steps()).isEqualTo(1);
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
        }
        assertThat(UpdateCodec.encode(Tensor.ones(256), updates).values().stream()
                        .map(SerializedTensor::toTensor)
                        .mapToLong(part -> part.numel() * part.dtype().byteSize())
                        .sum())
                .isEqualTo(bytes);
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
