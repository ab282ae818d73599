package dev.mezzo.spark;

import dev.mezzo.nn.Layer;
import dev.mezzo.spark.internal.Batching;
import dev.mezzo.spark.internal.Notes;
import dev.mezzo.spark.internal.Order;
import dev.mezzo.spark.internal.Packed;
import dev.mezzo.spark.internal.Reply;
import dev.mezzo.spark.internal.Residents;
import dev.mezzo.spark.internal.Share;
import dev.mezzo.spark.internal.Wire;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.io.Serializable;
import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;
import org.apache.spark.broadcast.Broadcast;

/**
 * All that is fixed in a training run, and the work of one partition in one round. That work depends on its arguments alone, so
 * Spark may do it again on any executor.
 *
 * @param id tells this run's replicas from others on an executor
 * @param starts the index of each partition's first example, and last the number of all
 * @param firstState the driver's model when the run began, for what never travels again
 */
record Job<M extends Layer, T>(
        String id,
        Learner<M, T> learner,
        DataParallelOptions options,
        List<Long> starts,
        Broadcast<Map<String, Packed>> firstState)
        implements Serializable {
    Share advance(Share last, List<T> examples, Order order) throws Exception {
        if (examples.size() != starts.get(last.rank + 1) - starts.get(last.rank)) {
            throw new IllegalStateException(
                    "DataParallel: partition %d has %d examples, and had %d before; pass data that is the same each time Spark computes it"
                            .formatted(last.rank, examples.size(), starts.get(last.rank + 1) - starts.get(last.rank)));
        } else if (examples.isEmpty()) {
            return last;
        }
        List<List<T>> batches = batches(last.rank, examples, order);
        @SuppressWarnings("unchecked") // The id is this job's alone.
        Replica<M, T> replica = batches.stream().allMatch(List::isEmpty)
                ? null
                : Residents.borrow(id, false, Replica.class, this::replica);
        try (var _ = MemoryScope.open()) {
            Tensor weights = last.weights.toTensor();
            Wire.follow(weights, order.weights, options.updates);
            Notes notes = last.notes(order.lastWasSkipped);
            Reply reply = new Reply();
            Notes next = replica == null
                    ? notes
                    : replica.round(new Replica.Round<>(last.rank, order, batches, reply), weights, notes);
            return new Share(last.rank, new Packed(weights), notes, next, reply);
        }
    }

    private Replica<M, T> replica() throws IOException {
        Replica<M, T> replica = new Replica<>(learner, options);
        try (var _ = MemoryScope.open()) {
            replica.model.loadState(Packed.unpack(firstState.value()));
        }
        return replica;
    }

    private List<List<T>> batches(int rank, List<T> examples, Order order) {
        Batching batching = new Batching(starts.getLast(), options.batchSize, options.seed);
        long first = starts.get(rank);
        return LongStream.range(order.firstStep, order.firstStep + order.steps)
                .mapToObj(step -> LongStream.of(batching.batch(step, first, first + examples.size()))
                        .mapToObj(index -> examples.get((int) (index - first)))
                        .toList())
                .toList();
    }
}
