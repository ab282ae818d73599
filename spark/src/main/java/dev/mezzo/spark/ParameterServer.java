package dev.mezzo.spark;

import dev.mezzo.amp.GradScaler;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Optimizer;
import dev.mezzo.nn.Sgd;
import dev.mezzo.spark.internal.FlatParameters;
import dev.mezzo.spark.internal.RoundResult;
import dev.mezzo.spark.internal.SerializedTensor;
import dev.mezzo.spark.internal.UpdateCodec;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** The driver's part of a round: it has the true weights, and moves them by the mean of the partitions' updates. */
final class ParameterServer<M extends Layer, T> {
    final Replica<M, T> master;
    final GradScaler scaler;

    /** With local steps, it takes their mean for a gradient, as DiLoCo does. */
    final Optimizer outer;

    private final Learner<M, T> learner;
    private final DataParallelOptions options;
    private final Set<String> movingBuffers = new HashSet<>();

    ParameterServer(Learner<M, T> learner, DataParallelOptions options) throws IOException {
        this.learner = learner;
        this.options = options;
        this.master = new Replica<>(learner, options);
        this.scaler = GradScaler.of(options.precision);
        Sgd sgd = new Sgd(master.flat.parameters, options.outerRate, options.outerMomentum);
        sgd.setNesterov(options.outerMomentum > 0);
        this.outer = sgd;
    }

    Map<String, SerializedTensor> buffers() {
        Map<String, Tensor> buffers = FlatParameters.buffers(master.model);
        buffers.keySet().retainAll(movingBuffers);
        return SerializedTensor.all(buffers);
    }

    /** The scaler holds the run's one count of skipped steps, so that a checkpoint has it too. */
    void setSkippedSteps(long steps) {
        try (var _ = MemoryScope.open()) {
            Map<String, Tensor> state = new HashMap<>(scaler.state());
            state.put("skipped_steps", Tensor.scalar(steps));
            scaler.loadState(state);
        }
    }

    /** Tells whether the weights moved. The sum is in the order of the partitions, so it does not depend on which task ended first. */
    boolean step(List<RoundResult> results) {
        double total = results.stream().mapToDouble(result -> result.weight).sum();
        boolean overflowed = results.stream().anyMatch(result -> result.overflowed);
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
                        sum(results).div(total), i -> results.stream().anyMatch(result -> result.hasGradient.get(i)));
                if (options.localSteps == 1) {
                    learner.beforeStep(master.model);
                }
            }
            // The scaler adapts only after a backward pass at its scale. The real ones ran on the executors.
            scaler.backward(Tensor.zeros(1).requiresGrad(true).sum());
            boolean stepped = scaler.step(stepping);
            if (stepped) {
                averageBuffers(results, total);
            }
            return stepped;
        } finally {
            master.flat.parameters.forEach(Tensor::zeroGrad);
        }
    }

    private Tensor sum(List<RoundResult> results) {
        List<RoundResult> updates =
                results.stream().filter(result -> !result.update.isEmpty()).toList();
        Tensor sum = UpdateCodec.decode(updates.getFirst().update);
        for (RoundResult result : updates.subList(1, updates.size())) {
            try (var _ = MemoryScope.open()) {
                sum.addInPlace(UpdateCodec.decode(result.update));
            }
        }
        return sum;
    }

    /** A buffer of integers, such as a count of batches, takes the first partition's value. */
    private void averageBuffers(List<RoundResult> results, double total) {
        FlatParameters.buffers(master.model).forEach((name, buffer) -> {
            try (var _ = MemoryScope.open()) {
                Tensor before = buffer.copy();
                for (RoundResult result : results.reversed()) {
                    SerializedTensor moved = result.buffers.get(name);
                    if (moved != null) {
                        movingBuffers.add(name);
                        buffer.copyInPlace(
                                buffer.dtype().isFloating()
                                        ? buffer.add(
                                                moved.toTensor().sub(before).mul(result.weight / total))
                                        : moved.toTensor());
                    }
                }
            }
        });
    }
}
