package dev.mezzo.spark;

import dev.mezzo.amp.Autocast;
import dev.mezzo.amp.GradScaler;
import dev.mezzo.amp.LossScale;
import dev.mezzo.amp.Policy;
import dev.mezzo.core.DType;
import dev.mezzo.models.Pretrained;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Layers;
import dev.mezzo.nn.Optimizer;
import dev.mezzo.spark.internal.BatchSampler;
import dev.mezzo.spark.internal.FlatParameters;
import dev.mezzo.spark.internal.LocalState;
import dev.mezzo.spark.internal.RoundRequest;
import dev.mezzo.spark.internal.RoundResult;
import dev.mezzo.spark.internal.SerializedTensor;
import dev.mezzo.spark.internal.UpdateCodec;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.IntStream;
import org.apache.spark.TaskContext;

/** A copy of the model and its optimizer. On an executor, any partition may use it, since each round first loads all its state. */
final class Replica<M extends Layer, T> {
    final M model;
    final Optimizer optimizer;
    final FlatParameters flat;
    private final Learner<M, T> learner;
    private final DataParallelOptions options;
    private final Policy policy;
    private final Generator random;

    /** One partition's round, with a batch for each step. */
    record Round<T>(int rank, RoundRequest request, List<List<T>> batches, RoundResult result) {}

    Replica(Learner<M, T> learner, DataParallelOptions options) throws IOException {
        this.learner = learner;
        this.options = options;
        this.policy = Policy.parse(options.policy);
        this.random = Generator.seeded(options.seed);
        this.model = learner.model(random);
        policy.applyTo(model);
        model.train();
        this.flat = new FlatParameters(model);
        this.optimizer = learner.optimizer(model);
    }

    /** Fills in the round's result, and returns the partition's next local state. */
    LocalState round(Round<T> round, Tensor weights, LocalState local) {
        Map<String, Tensor> buffers = FlatParameters.buffers(model);
        SerializedTensor.toTensors(round.request.buffers)
                .forEach((name, value) ->
                        Objects.requireNonNull(buffers.get(name)).copyInPlace(value));
        Map<String, SerializedTensor> before = SerializedTensor.all(buffers);
        flat.setWeights(weights);
        try {
            Tensor update = options.localSteps == 1 ? gradient(round) : afterLocalSteps(round, local);
            Tensor pending = update.mulInPlace(round.result.weight);
            if (local.errorFeedback != null) {
                pending.addInPlace(local.errorFeedback.toTensor());
            }
            round.result.overflowed |= pending.isFinite().all().item() == 0;
            if (round.result.overflowed) {
                return local;
            }
            round.result.update.putAll(UpdateCodec.encode(pending, options.updates));
            return new LocalState(
                    options.updates == DType.F32
                            ? null
                            : new SerializedTensor(pending.subInPlace(UpdateCodec.decode(round.result.update))),
                    options.localSteps == 1 ? Map.of() : SerializedTensor.all(optimizer.state()));
        } finally {
            flat.parameters.forEach(Tensor::zeroGrad);
            buffers.forEach((name, buffer) ->
                    reportAndRestore(name, buffer, Objects.requireNonNull(before.get(name)), round.result));
        }
    }

    private static void reportAndRestore(String name, Tensor buffer, SerializedTensor before, RoundResult result) {
        SerializedTensor after = new SerializedTensor(buffer);
        if (!after.isSameAs(before)) {
            result.buffers.put(name, after);
            buffer.copyInPlace(before.toTensor());
        }
    }

    private Tensor gradient(Round<T> round) {
        backward(round, 0, scaler(round));
        return flat.gradients();
    }

    private Tensor afterLocalSteps(Round<T> round, LocalState local) {
        loadOptimizer(local, round.request.stepsTaken);
        Tensor start = flat.weights();
        GradScaler scaler = scaler(round);
        for (int step = 0; step < round.batches.size() && !round.result.overflowed; step++) {
            TaskContext.get().killTaskIfInterrupted();
            try (var _ = MemoryScope.open()) {
                if (backward(round, step, scaler)) {
                    learner.beforeStep(model);
                    round.result.overflowed = !scaler.step(optimizer);
                    flat.parameters.forEach(Tensor::zeroGrad);
                }
            }
        }
        return start.subInPlace(flat.weights());
    }

    /** A partition that had no example in some steps still follows the run's schedule. */
    void loadOptimizer(LocalState local, long stepsTaken) {
        try (var _ = MemoryScope.open()) {
            Map<String, Tensor> state = SerializedTensor.toTensors(local.optimizer);
            state.put("steps", Tensor.scalar(stepsTaken));
            optimizer.loadState(state);
        }
    }

    private GradScaler scaler(Round<T> round) {
        return GradScaler.of(options.precision, LossScale.fixed(round.request.lossScale));
    }

    /** Tells whether the step had anything to learn from. */
    private boolean backward(Round<T> round, int step, GradScaler scaler) {
        List<T> batch = round.batches.get(step);
        double weight = batch.isEmpty() ? 0 : learner.weight(batch);
        if (!(weight >= 0 && Double.isFinite(weight))) {
            throw new IllegalArgumentException(
                    "DataParallel: the learner gave a batch the weight %s; return 0 or more".formatted(weight));
        } else if (weight == 0) {
            return false;
        }
        Generator draws =
                Generator.seeded(BatchSampler.mixSeeds(~options.seed, round.request.firstStep + step, round.rank));
        random.loadState(Generator.seeded(draws.nextLong()).state());
        for (Layer layer : Layers.all(model).values()) {
            if (layer instanceof Pretrained pretrained) {
                pretrained
                        .generator()
                        .loadState(Generator.seeded(draws.nextLong()).state());
            }
        }
        Tensor loss;
        try (var _ = Autocast.to(options.precision, policy)) {
            loss = learner.loss(model, batch);
        }
        scaler.backward(loss);
        round.result.weight += weight;
        round.result.loss += weight * loss.item();
        IntStream.range(0, flat.parameters.size())
                .filter(i -> flat.parameters.get(i).grad() != null)
                .forEach(round.result.hasGradient::set);
        return true;
    }

    void free() {
        optimizer.free();
        model.free();
    }
}
