package dev.mezzo.spark;

import dev.mezzo.amp.Autocast;
import dev.mezzo.io.Checkpoint;
import dev.mezzo.nn.Layer;
import dev.mezzo.spark.internal.BatchSampler;
import dev.mezzo.spark.internal.LocalState;
import dev.mezzo.spark.internal.PartitionExamples;
import dev.mezzo.spark.internal.RoundRequest;
import dev.mezzo.spark.internal.RoundResult;
import dev.mezzo.spark.internal.SerializedTensor;
import dev.mezzo.spark.internal.UpdateCodec;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.Dataset;
import org.apache.spark.storage.StorageLevel;
import org.jspecify.annotations.Nullable;

/**
 * Trains a model on the partitions of a {@code Dataset} or an RDD. Each round is one Spark job, in which every partition learns from its
 * share of the batches, and after which the driver averages what they learned. For one thread of the driver.
 *
 * {@snippet :
 * try (var training = DataParallel.of(learner, examples, DataParallelOptions.DEFAULT.withLocalSteps(10))) {
 *     training.trainUntil(5000);
 *     training.save(Path.of("run.safetensors"));
 * }
 * }
 *
 * @param <M> the model
 */
public final class DataParallel<M extends Layer> implements AutoCloseable {
    private final ParameterServer<M, ?> server;
    private final DataParallelOptions options;
    private final List<Long> starts = new ArrayList<>(List.of(0L));
    private final List<Long> checksums = new ArrayList<>();
    private final JavaRDD<?> cached;
    private final Supplier<Lineage<?>> starter;

    /** Made at the first round, and again after a checkpoint is loaded. */
    private @Nullable Lineage<?> lineage;

    /** The weights that the executors hold. They differ from the driver's by the rounding of the last update. */
    private final Tensor onExecutors;

    private long steps;
    private boolean lastWasSkipped;
    private boolean closed;

    private <T> DataParallel(Learner<M, T> learner, JavaRDD<T> data, DataParallelOptions options) throws IOException {
        this.options = options;
        this.server = new ParameterServer<>(learner, options);
        this.onExecutors = server.master.flat.weights().persist();
        JavaRDD<PartitionExamples<T>> examples = data.mapPartitions(
                        all -> List.of(new PartitionExamples<>(all)).iterator())
                .persist(StorageLevel.MEMORY_AND_DISK());
        this.cached = examples;
        for (long[] sizeAndChecksum : examples.map(part -> new long[] {part.list.size(), part.checksum})
                .collect()) {
            starts.add(starts.getLast() + sizeAndChecksum[0]);
            checksums.add(sizeAndChecksum[1]);
        }
        this.starter = () -> new Lineage<>(
                new PartitionTask<>(
                        UUID.randomUUID().toString(),
                        learner,
                        options,
                        starts,
                        checksums,
                        JavaSparkContext.fromSparkContext(data.context())
                                .broadcast(SerializedTensor.all(server.master.model.state()))),
                examples,
                new SerializedTensor(onExecutors.copyInPlace(server.master.flat.weights())),
                new LocalState(
                        null,
                        options.localSteps == 1 ? Map.of() : SerializedTensor.all(server.master.optimizer.state())));
    }

    /**
     * Makes the model on the driver, and caches the examples on the executors' heaps. Training is fastest with as many
     * partitions as tasks can run at once.
     */
    public static <M extends Layer, T> DataParallel<M> of(
            Learner<M, T> learner, JavaRDD<T> examples, DataParallelOptions options) throws IOException {
        DataParallel<M> training = new DataParallel<>(learner, examples, options);
        if (training.starts.getLast() == 0) {
            training.close();
            training.model().free();
            throw new IllegalArgumentException("DataParallel: there is no example; pass data with at least one");
        }
        return training;
    }

    /** As {@link #of(Learner, JavaRDD, DataParallelOptions)}, on a {@code Dataset}. */
    public static <M extends Layer, T> DataParallel<M> of(
            Learner<M, T> learner, Dataset<T> examples, DataParallelOptions options) throws IOException {
        return of(learner, examples.javaRDD(), options);
    }

    /** Returns the driver's model, which has the latest weights, is in training mode, and lives on after {@link #close}. */
    public M model() {
        return server.master.model;
    }

    /** Returns how many steps there have been, the skipped ones included. */
    public long steps() {
        return steps;
    }

    /** Returns how many steps go through all the examples once. */
    public long stepsPerEpoch() {
        return new BatchSampler(starts.getLast(), options.batchSize, options.seed).stepsPerEpoch();
    }

    /** Returns how many steps were skipped, because a gradient was not finite on some partition. With local steps, that skips its whole round. */
    public long skippedSteps() {
        return server.scaler.skippedSteps();
    }

    /**
     * Takes one step, or all the local steps of a round, and returns their mean loss.
     *
     * @throws ArithmeticException from the tenth skipped round in a row that no lower loss scale could help
     */
    public double round() {
        return round(options.localSteps);
    }

    /** Runs rounds until {@link #steps} reaches {@code totalSteps}. The last one may be short. */
    public void trainUntil(long totalSteps) {
        while (steps < totalSteps) {
            round((int) Math.min(options.localSteps, totalSteps - steps));
        }
    }

    private double round(int count) {
        requireOpen();
        try (var _ = MemoryScope.open();
                var _ = Autocast.off();
                var _ = Autograd.on()) {
            if (lineage == null) {
                lineage = starter.get();
            }
            lineage.shortenIfLong(onExecutors, lastWasSkipped);
            Map<String, SerializedTensor> weights =
                    UpdateCodec.encodeDifference(server.master.flat.weights(), onExecutors, options.updates);
            RoundRequest request = new RoundRequest(
                    steps,
                    count,
                    steps - skippedSteps(),
                    server.scaler.scale(),
                    lastWasSkipped,
                    weights,
                    server.buffers());
            List<RoundResult> results = lineage.round(request);
            UpdateCodec.applyDifference(onExecutors, weights, options.updates);
            long skippedBefore = skippedSteps();
            steps += count;
            lastWasSkipped = true;
            try {
                lastWasSkipped = !server.step(results);
            } finally {
                server.setSkippedSteps(skippedBefore + (lastWasSkipped ? count : 0));
            }
            return results.stream().mapToDouble(result -> result.loss).sum()
                    / results.stream().mapToDouble(result -> result.weight).sum();
        }
    }

    /**
     * Writes an ordinary {@link Checkpoint} on the driver, with the parts "model", "optimizer" and "scaler". With local steps, the
     * optimizer is that of the largest partition, and there is a part "outer" too. */
    public void save(Path file) throws IOException {
        requireOpen();
        try (var _ = MemoryScope.open()) {
            if (options.localSteps > 1 && lineage != null) {
                int largest = IntStream.range(0, starts.size() - 1)
                        .boxed()
                        .max(Comparator.comparingLong(rank -> starts.get(rank + 1) - starts.get(rank)))
                        .orElseThrow();
                server.master.loadOptimizer(lineage.local(largest, lastWasSkipped), steps - skippedSteps());
            }
            checkpoint().save(file, steps);
        }
    }

    /**
     * Resumes from a checkpoint, which one machine or any number of executors wrote. It needs the parts "model" and "optimizer".
     *
     * @throws IllegalArgumentException naming what differs, if the checkpoint has other options or another number of examples
     */
    public void load(Path file) throws IOException {
        requireOpen();
        steps = checkpoint().load(file);
        server.setSkippedSteps(Math.max(steps - server.master.optimizer.steps(), 0));
        endLineage();
    }

    private RunCheckpoint checkpoint() {
        return new RunCheckpoint(server, options, starts.getLast());
    }

    private void requireOpen() {
        if (closed) {
            throw new IllegalStateException(
                    "DataParallel: this run is closed; train, save and load inside its try block");
        }
    }

    private void endLineage() {
        Lineage<?> ending = lineage;
        lineage = null;
        if (ending != null && !cached.context().isStopped()) {
            ending.close();
        }
    }

    /** Frees the optimizer, and what the executors hold. Closing again does nothing. */
    @Override
    public void close() {
        if (!closed) {
            closed = true;
            server.master.optimizer.free();
            server.outer.free();
            onExecutors.free();
            endLineage();
            if (!cached.context().isStopped()) {
                cached.unpersist(false);
            }
        }
    }
}
