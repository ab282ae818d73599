package dev.mezzo.spark;

import dev.mezzo.amp.GradScaler;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Optimizer;
import dev.mezzo.nn.Sgd;
import dev.mezzo.spark.internal.Flat;
import dev.mezzo.spark.internal.Packed;
import dev.mezzo.spark.internal.Reply;
import dev.mezzo.spark.internal.Wire;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** The driver's part of a round: it has the true weights, and moves them by the mean of the partitions' replies. */
final class Coordinator<M extends Layer, T> {
    final Replica<M, T> master;
    final GradScaler scaler;

    /** Steps along what the local steps add up to, as DiLoCo does. */
    final Optimizer outer;

    private final Learner<M, T> learner;
    private final DataParallelOptions options;
    private final Set<String> movingBuffers = new HashSet<>();

    Coordinator(Learner<M, T> learner, DataParallelOptions options) throws IOException {
        this.learner = learner;
        this.options = options;
        this.master = new Replica<>(learner, options);
        this.scaler = GradScaler.of(options.precision);
        Sgd sgd = new Sgd(master.flat.parameters, options.outerRate, options.outerMomentum);
        sgd.setNesterov(options.outerMomentum > 0);
        this.outer = sgd;
    }

    Map<String, Packed> buffers() {
        Map<String, Tensor> buffers = Flat.buffers(master.model);
        buffers.keySet().retainAll(movingBuffers);
        return Packed.pack(buffers);
    }

    /** Tells whether the weights moved. The sum is in the order of the replies, so it does not depend on which task ended first. */
    boolean step(List<Reply> replies) {
        double total = replies.stream().mapToDouble(reply -> reply.weight).sum();
        boolean overflowed = replies.stream().anyMatch(reply -> reply.overflowed);
        if (total == 0) {
            return false;
        }
        Optimizer stepping = options.localSteps == 1 ? master.optimizer : outer;
        try {
            if (overflowed) {
                stepping.parameters().stream()
                        .filter(Tensor::requiresGrad)
                        .limit(1)
                        .forEach(first -> first.setGrad(first.detach().mul(Double.NaN)));
            } else {
                master.flat.setGradients(
                        sum(replies).div(total), i -> replies.stream().anyMatch(reply -> reply.reached.get(i)));
                if (options.localSteps == 1) {
                    learner.beforeStep(master.model);
                }
            }
            // The scaler adapts only after a backward pass at its scale. The real ones ran on the executors.
            scaler.backward(Tensor.zeros(1).requiresGrad(true).sum());
            boolean stepped = scaler.step(stepping);
            if (stepped) {
                averageBuffers(replies, total);
            }
            return stepped;
        } finally {
            master.flat.parameters.forEach(Tensor::zeroGrad);
        }
    }

    private Tensor sum(List<Reply> replies) {
        List<Reply> updates =
                replies.stream().filter(reply -> !reply.update.isEmpty()).toList();
        Tensor sum = Wire.decode(updates.getFirst().update);
        for (Reply reply : updates.subList(1, updates.size())) {
            try (var _ = MemoryScope.open()) {
                sum.addInPlace(Wire.decode(reply.update));
            }
        }
        return sum;
    }

    /** A buffer of integers, such as a count of batches, takes the first partition's value. */
    private void averageBuffers(List<Reply> replies, double total) {
        Flat.buffers(master.model).forEach((name, buffer) -> {
            try (var _ = MemoryScope.open()) {
                Tensor before = buffer.copy();
                for (Reply reply : replies.reversed()) {
                    Packed moved = reply.buffers.get(name);
                    if (moved != null) {
                        movingBuffers.add(name);
                        buffer.copyInPlace(
                                buffer.dtype().isFloating()
                                        ? buffer.add(
                                                moved.toTensor().sub(before).mul(reply.weight / total))
                                        : moved.toTensor());
                    }
                }
            }
        });
    }
}
