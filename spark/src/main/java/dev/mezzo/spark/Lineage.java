package dev.mezzo.spark;

import dev.mezzo.spark.internal.Notes;
import dev.mezzo.spark.internal.Order;
import dev.mezzo.spark.internal.Packed;
import dev.mezzo.spark.internal.Reply;
import dev.mezzo.spark.internal.Residents;
import dev.mezzo.spark.internal.Share;
import dev.mezzo.tensor.Tensor;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.storage.StorageLevel;

/**
 * The partitions' shares, as a chain of RDDs with one link for each round. If an executor dies, Spark works its shares out again from the
 * start of the chain. To keep that short, the driver fetches their notes now and then, and starts a new chain from them.
 */
final class Lineage<T> implements AutoCloseable {
    private static final int MOST_ROUNDS = 32;

    private final JavaRDD<List<T>> examples;
    private final JavaSparkContext spark;
    private final Job<?, T> job;
    private final List<Broadcast<?>> broadcasts = new ArrayList<>();
    private JavaRDD<Share> shares;
    private int rounds;

    /** Starts every partition from the same weights and notes. */
    Lineage(Job<?, T> job, JavaRDD<List<T>> examples, Packed weights, Notes notes) {
        this.job = job;
        this.examples = examples;
        this.spark = JavaSparkContext.fromSparkContext(examples.context());
        this.shares = start(weights, Collections.nCopies(examples.getNumPartitions(), sent(notes)));
    }

    private <V> Broadcast<V> sent(V value) {
        Broadcast<V> broadcast = spark.broadcast(value);
        broadcasts.add(broadcast);
        return broadcast;
    }

    private JavaRDD<Share> start(Packed weights, List<Broadcast<Notes>> notes) {
        Broadcast<Packed> shared = sent(weights);
        return examples.mapPartitionsWithIndex(
                (rank, _) -> List.of(Share.first(
                                rank, shared.value(), notes.get(rank).value()))
                        .iterator(),
                true);
    }

    /** Runs a round as one job, and returns the replies in the order of the partitions. If it fails, the chain is as it was. */
    List<Reply> round(Order order) {
        Job<?, T> fixed = job;
        Broadcast<Order> sent = sent(order);
        JavaRDD<Share> next = shares.<List<T>, Share>zipPartitions(
                        examples,
                        (last, own) -> List.of(fixed.advance(last.next(), own.next(), sent.value()))
                                .iterator())
                .persist(StorageLevel.MEMORY_AND_DISK());
        JavaRDD<Share> spent = next;
        try {
            List<Reply> replies = next.map(share -> share.reply).collect();
            spent = shares;
            shares = next;
            rounds++;
            return replies;
        } finally {
            spent.unpersist(false);
            sent.unpersist(false);
        }
    }

    Notes notes(int rank, boolean lastWasSkipped) {
        return shares.map(share -> share.notes(lastWasSkipped))
                .collectPartitions(new int[] {rank})[0]
                .getFirst();
    }

    /** @param weights what the partitions hold */
    void shortenIfLong(Tensor weights, boolean lastWasSkipped) {
        if (rounds >= MOST_ROUNDS) {
            List<Notes> notes = shares.map(share -> share.notes(lastWasSkipped)).collect();
            release();
            shares = start(new Packed(weights), notes.stream().map(this::sent).toList());
            rounds = 0;
        }
    }

    private void release() {
        shares.unpersist(false);
        broadcasts.forEach(Broadcast::destroy);
        broadcasts.clear();
    }

    /** Frees the replicas too, on the executors that have the examples. */
    @Override
    public void close() {
        String id = job.id();
        release();
        job.firstState().destroy();
        examples.foreachPartition(_ -> Residents.evict(id));
    }
}
