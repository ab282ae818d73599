package dev.mezzo.spark;

import dev.mezzo.amp.Autocast;
import dev.mezzo.io.Checkpoint;
import dev.mezzo.nn.Layer;
import dev.mezzo.spark.internal.Batching;
import dev.mezzo.spark.internal.Notes;
import dev.mezzo.spark.internal.Order;
import dev.mezzo.spark.internal.Packed;
import dev.mezzo.spark.internal.Reply;
import dev.mezzo.spark.internal.Wire;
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
    private final Coordinator<M, ?> coordinator;
    private final DataParallelOptions options;
    private final List<Long> starts = new ArrayList<>(List.of(0L));
    private final JavaRDD<?> cached;
    private final Supplier<Lineage<?>> starter;

    /** Made at the first round, and again after a checkpoint is loaded. */
    private @Nullable Lineage<?> lineage;

    /** The weights that the partitions hold, which trail the true ones by a rounding. */
    private final Tensor shared;

    private long steps;
    private long stepsTaken;
    private long bytes;
    private boolean lastWasSkipped;
    private boolean closed;

    private <T> DataParallel(Learner<M, T> learner, JavaRDD<T> data, DataParallelOptions options) throws IOException {
        this.options = options;
        this.coordinator = new Coordinator<>(learner, options);
        this.shared = coordinator.master.flat.weights().persist();
        JavaRDD<List<T>> examples = data.<List<T>>mapPartitions(all -> {
                    List<T> list = new ArrayList<>();
                    all.forEachRemaining(list::add);
                    return List.of(list).iterator();
                })
                .persist(StorageLevel.MEMORY_AND_DISK());
        this.cached = examples;
        examples.map(List::size).collect().forEach(size -> starts.add(starts.getLast() + size));
        this.starter = () -> new Lineage<>(
                new Job<>(
                        UUID.randomUUID().toString(),
                        learner,
                        options,
                        starts,
                        JavaSparkContext.fromSparkContext(data.context())
                                .broadcast(Packed.pack(coordinator.master.model.state()))),
                examples,
                new Packed(shared.copyInPlace(coordinator.master.flat.weights())),
                new Notes(
                        null, options.localSteps == 1 ? Map.of() : Packed.pack(coordinator.master.optimizer.state())));
    }

    /**
     * Makes the model on the driver, and caches the examples on the executors' heaps. Have about as many partitions as tasks can run at
     * once. Spark must get the same examples in the same order if it computes one of them again.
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
        return coordinator.master.model;
    }

    /** Returns how many steps there have been, the skipped ones included. */
    public long steps() {
        return steps;
    }

    /** Returns how many steps go through all the examples once. */
    public long stepsPerEpoch() {
        return new Batching(starts.getLast(), options.batchSize, options.seed).stepsPerEpoch();
    }

    /** Returns how many steps were skipped, because a gradient was not finite on some partition. With local steps, that skips its whole round. */
    public long skippedSteps() {
        return steps - stepsTaken;
    }

    /** Returns the bytes of the last round's updates and buffers: those that the driver sent once to all, and those that each partition sent back. */
    public long bytesOfLastRound() {
        return bytes;
    }

    /**
     * Takes one step, or all the local steps of a round, and returns their mean loss.
     *
     * @throws ArithmeticException from the tenth skipped round in a row that no lower loss scale could help
     */
    public double round() {
        return round(options.localSteps);
    }

    /** Runs rounds until there have been so many steps in all. The last one may be short. */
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
            lineage.shortenIfLong(shared, lastWasSkipped);
            Map<String, Packed> weights = Wire.toward(coordinator.master.flat.weights(), shared, options.updates);
            Order order = new Order(
                    steps,
                    count,
                    stepsTaken,
                    coordinator.scaler.scale(),
                    lastWasSkipped,
                    weights,
                    coordinator.buffers());
            List<Reply> replies = lineage.round(order);
            Wire.follow(shared, weights, options.updates);
            bytes = order.byteSize()
                    + replies.stream().mapToLong(Reply::byteSize).sum();
            steps += count;
            // It stays so if the step throws.
            lastWasSkipped = true;
            lastWasSkipped = !coordinator.step(replies);
            stepsTaken += lastWasSkipped ? 0 : count;
            return replies.stream().mapToDouble(reply -> reply.loss).sum()
                    / replies.stream().mapToDouble(reply -> reply.weight).sum();
        }
    }

    /**
     * Writes an ordinary {@link Checkpoint} on the driver, with the parts "model", "optimizer" and "scaler". With local steps, the
     * optimizer is that of the largest partition, and there is a part "outer" too.
     */
    public void save(Path file) throws IOException {
        requireOpen();
        try (var _ = MemoryScope.open()) {
            if (options.localSteps > 1 && lineage != null) {
                int largest = IntStream.range(0, starts.size() - 1)
                        .boxed()
                        .max(Comparator.comparingLong(rank -> starts.get(rank + 1) - starts.get(rank)))
                        .orElseThrow();
                coordinator.master.loadOptimizer(lineage.notes(largest, lastWasSkipped), stepsTaken);
            }
            RunFile.save(file, coordinator, options.localSteps > 1, steps);
        }
    }

    /** Goes on from a checkpoint that any number of executors wrote, or one machine. It needs the parts "model" and "optimizer". */
    public void load(Path file) throws IOException {
        requireOpen();
        steps = RunFile.load(file, coordinator, options.localSteps > 1);
        stepsTaken = coordinator.master.optimizer.steps();
        endLineage();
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
            coordinator.master.optimizer.free();
            coordinator.outer.free();
            shared.free();
            endLineage();
            if (!cached.context().isStopped()) {
                cached.unpersist(false);
            }
        }
    }
}
