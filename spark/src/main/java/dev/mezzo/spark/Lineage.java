package dev.mezzo.spark;

import dev.mezzo.spark.internal.LocalState;
import dev.mezzo.spark.internal.ModelCache;
import dev.mezzo.spark.internal.PartitionExamples;
import dev.mezzo.spark.internal.PartitionState;
import dev.mezzo.spark.internal.RoundRequest;
import dev.mezzo.spark.internal.RoundResult;
import dev.mezzo.spark.internal.SerializedTensor;
import dev.mezzo.tensor.Tensor;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.storage.StorageLevel;

/**
 * The partitions' states, as a chain of RDDs with one link for each round. If an executor dies, Spark computes its states again
 * from the start of the chain. To keep the chain short, the driver regularly fetches the local states and starts a new one.
 */
final class Lineage<T> implements AutoCloseable {
    private static final int MAX_ROUNDS = 32;

    private final JavaRDD<PartitionExamples<T>> examples;
    private final JavaSparkContext spark;
    private final PartitionTask<?, T> task;
    private final List<Broadcast<?>> broadcasts = new ArrayList<>();
    private JavaRDD<PartitionState> states;
    private int rounds;

    /** Starts every partition from the same weights and local state. */
    Lineage(
            PartitionTask<?, T> task,
            JavaRDD<PartitionExamples<T>> examples,
            SerializedTensor weights,
            LocalState local) {
        this.task = task;
        this.examples = examples;
        this.spark = JavaSparkContext.fromSparkContext(examples.context());
        this.states = start(weights, Collections.nCopies(examples.getNumPartitions(), broadcast(local)));
    }

    private <V> Broadcast<V> broadcast(V value) {
        Broadcast<V> broadcast = spark.broadcast(value);
        broadcasts.add(broadcast);
        return broadcast;
    }

    private JavaRDD<PartitionState> start(SerializedTensor weights, List<Broadcast<LocalState>> local) {
        Broadcast<SerializedTensor> shared = broadcast(weights);
        return examples.mapPartitionsWithIndex(
                (rank, _) -> List.of(PartitionState.first(
                                rank, shared.value(), local.get(rank).value()))
                        .iterator(),
                true);
    }

    /** Runs a round as one job, and returns the results in the order of the partitions. If it fails, the chain is as it was. */
    List<RoundResult> round(RoundRequest request) {
        PartitionTask<?, T> fixed = task;
        Broadcast<RoundRequest> sent = broadcast(request);
        JavaRDD<PartitionState> next = states.<PartitionExamples<T>, PartitionState>zipPartitions(
                        examples,
                        (last, own) -> List.of(fixed.advance(last.next(), own.next(), sent.value()))
                                .iterator())
                .persist(StorageLevel.MEMORY_AND_DISK());
        JavaRDD<PartitionState> stale = next;
        try {
            List<RoundResult> results = next.map(state -> state.result).collect();
            stale = states;
            states = next;
            rounds++;
            return results;
        } finally {
            stale.unpersist(false);
            sent.unpersist(false);
        }
    }

    LocalState local(int rank, boolean lastWasSkipped) {
        return states.map(state -> state.local(lastWasSkipped))
                .collectPartitions(new int[] {rank})[0]
                .getFirst();
    }

    /** Starts a new chain if this one is long, from the weights that the partitions hold. */
    void shortenIfLong(Tensor weights, boolean lastWasSkipped) {
        if (rounds >= MAX_ROUNDS) {
            List<LocalState> local =
                    states.map(state -> state.local(lastWasSkipped)).collect();
            release();
            states = start(
                    new SerializedTensor(weights),
                    local.stream().map(this::broadcast).toList());
            rounds = 0;
        }
    }

    private void release() {
        states.unpersist(false);
        broadcasts.forEach(Broadcast::destroy);
        broadcasts.clear();
    }

    /** Frees the replicas too, on the executors that have the examples. */
    @Override
    public void close() {
        String id = task.id();
        release();
        task.firstState().destroy();
        examples.foreachPartition(_ -> ModelCache.evict(id));
    }
}
