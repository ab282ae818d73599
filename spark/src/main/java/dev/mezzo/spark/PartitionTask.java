package dev.mezzo.spark;

import dev.mezzo.nn.Layer;
import dev.mezzo.spark.internal.BatchSampler;
import dev.mezzo.spark.internal.LocalState;
import dev.mezzo.spark.internal.ModelCache;
import dev.mezzo.spark.internal.PartitionExamples;
import dev.mezzo.spark.internal.PartitionState;
import dev.mezzo.spark.internal.RoundRequest;
import dev.mezzo.spark.internal.RoundResult;
import dev.mezzo.spark.internal.SerializedTensor;
import dev.mezzo.spark.internal.UpdateCodec;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.io.Serializable;
import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;
import org.apache.spark.broadcast.Broadcast;

/**
 * The work of one partition in one round. It depends only on its arguments and on these constants of the run, so Spark may
 * repeat it on any executor.
 *
 * @param id tells this run's replicas from others on an executor
 * @param starts the index of each partition's first example, and last the number of all
 * @param checksums the checksum of each partition's examples
 * @param firstState the driver's model when the run began, which has the frozen weights that no round sends
 */
record PartitionTask<M extends Layer, T>(
        String id,
        Learner<M, T> learner,
        DataParallelOptions options,
        List<Long> starts,
        List<Long> checksums,
        Broadcast<Map<String, SerializedTensor>> firstState)
        implements Serializable {
    PartitionState advance(PartitionState last, PartitionExamples<T> partition, RoundRequest request) {
        List<T> examples = partition.list;
        if (partition.checksum != checksums.get(last.rank)) {
            throw new IllegalStateException(
                    ("DataParallel: Spark computed partition %d again, and its examples or their order changed; write the"
                                    + " data to files or sort each partition, and resume from the last checkpoint")
                            .formatted(last.rank));
        } else if (examples.isEmpty()) {
            return last;
        }
        List<List<T>> batches = batches(last.rank, examples, request);
        Replica<M, T> replica = batches.stream().allMatch(List::isEmpty)
                ? null
                : ModelCache.borrow(id, false, this::replica, Replica::free);
        try (var _ = MemoryScope.open()) {
            Tensor weights = last.weights.toTensor();
            UpdateCodec.applyDifference(weights, request.weights, options.updates);
            LocalState local = last.local(request.lastWasSkipped);
            RoundResult result = new RoundResult();
            LocalState next = replica == null
                    ? local
                    : replica.round(new Replica.Round<>(last.rank, request, batches, result), weights, local);
            return new PartitionState(last.rank, new SerializedTensor(weights), local, next, result);
        }
    }

    private Replica<M, T> replica() throws IOException {
        Replica<M, T> replica = new Replica<>(learner, options);
        try (var _ = MemoryScope.open()) {
            replica.model.loadState(SerializedTensor.toTensors(firstState.value()));
        }
        return replica;
    }

    private List<List<T>> batches(int rank, List<T> examples, RoundRequest request) {
        BatchSampler sampler = new BatchSampler(starts.getLast(), options.batchSize, options.seed);
        long first = starts.get(rank);
        return LongStream.range(request.firstStep, request.firstStep + request.steps)
                .mapToObj(step -> LongStream.of(sampler.batch(step, first, first + examples.size()))
                        .mapToObj(index -> examples.get((int) (index - first)))
                        .toList())
                .toList();
    }
}
