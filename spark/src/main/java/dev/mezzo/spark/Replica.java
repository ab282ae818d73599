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
import dev.mezzo.spark.internal.Batching;
import dev.mezzo.spark.internal.Flat;
import dev.mezzo.spark.internal.Notes;
import dev.mezzo.spark.internal.Order;
import dev.mezzo.spark.internal.Packed;
import dev.mezzo.spark.internal.Reply;
import dev.mezzo.spark.internal.Residents;
import dev.mezzo.spark.internal.Wire;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.IntStream;
import org.apache.spark.TaskContext;

/** A copy of the model and its optimizer. On an executor, any partition may use it for a round, which leaves nothing in it that counts. */
final class Replica<M extends Layer, T> implements Residents.Loaded {
    final M model;
    final Optimizer optimizer;
    final Flat flat;
    private final Learner<M, T> learner;
    private final DataParallelOptions options;
    private final Policy policy;
    private final Generator random;

    /** One partition's round, with a batch for each step. */
    record Round<T>(int rank, Order order, List<List<T>> batches, Reply reply) {}

    Replica(Learner<M, T> learner, DataParallelOptions options) throws IOException {
        this.learner = learner;
        this.options = options;
        this.policy = Policy.parse(options.policy);
        this.random = Generator.seeded(options.seed);
        this.model = learner.model(random);
        policy.applyTo(model);
        model.train();
        this.flat = new Flat(model);
        this.optimizer = learner.optimizer(model);
    }

    /** Fills in the round's reply, and returns the partition's next notes. */
    Notes round(Round<T> round, Tensor weights, Notes notes) {
        Map<String, Tensor> buffers = Flat.buffers(model);
        Packed.unpack(round.order.buffers)
                .forEach((name, value) ->
                        Objects.requireNonNull(buffers.get(name)).copyInPlace(value));
        Map<String, Packed> before = Packed.pack(buffers);
        flat.setWeights(weights);
        try {
            Tensor update = options.localSteps == 1 ? gradient(round) : afterLocalSteps(round, notes);
            Tensor owed = update.mulInPlace(round.reply.weight);
            if (notes.residue != null) {
                owed.addInPlace(notes.residue.toTensor());
            }
            round.reply.overflowed |= owed.isFinite().all().item() == 0;
            if (round.reply.overflowed) {
                return notes;
            }
            round.reply.update.putAll(Wire.encode(owed, options.updates));
            return new Notes(
                    options.updates == DType.F32 ? null : new Packed(owed.subInPlace(Wire.decode(round.reply.update))),
                    options.localSteps == 1 ? Map.of() : Packed.pack(optimizer.state()));
        } finally {
            flat.parameters.forEach(Tensor::zeroGrad);
            buffers.forEach(
                    (name, buffer) -> takeBack(name, buffer, Objects.requireNonNull(before.get(name)), round.reply));
        }
    }

    private static void takeBack(String name, Tensor buffer, Packed before, Reply reply) {
        Packed after = new Packed(buffer);
        if (!after.isSameAs(before)) {
            reply.buffers.put(name, after);
            buffer.copyInPlace(before.toTensor());
        }
    }

    private Tensor gradient(Round<T> round) {
        backward(round, 0, scaler(round));
        return flat.gradients();
    }

    private Tensor afterLocalSteps(Round<T> round, Notes notes) {
        loadOptimizer(notes, round.order.stepsTaken);
        Tensor start = flat.weights();
        GradScaler scaler = scaler(round);
        for (int step = 0; step < round.batches.size() && !round.reply.overflowed; step++) {
            TaskContext.get().killTaskIfInterrupted();
            try (var _ = MemoryScope.open()) {
                if (backward(round, step, scaler)) {
                    learner.beforeStep(model);
                    round.reply.overflowed = !scaler.step(optimizer);
                    flat.parameters.forEach(Tensor::zeroGrad);
                }
            }
        }
        return start.subInPlace(flat.weights());
    }

    /** A partition that had no example in some steps still follows the run's schedule. */
    void loadOptimizer(Notes notes, long stepsTaken) {
        try (var _ = MemoryScope.open()) {
            Map<String, Tensor> state = Packed.unpack(notes.optimizer);
            state.put("steps", Tensor.scalar(stepsTaken));
            optimizer.loadState(state);
        }
    }

    private GradScaler scaler(Round<T> round) {
        return GradScaler.of(options.precision, LossScale.fixed(round.order.lossScale));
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
        Generator draws = Generator.seeded(Batching.mixed(~options.seed, round.order.firstStep + step, round.rank));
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
        round.reply.weight += weight;
        round.reply.loss += weight * loss.item();
        IntStream.range(0, flat.parameters.size())
                .filter(i -> flat.parameters.get(i).grad() != null)
                .forEach(round.reply.reached::set);
        return true;
    }

    @Override
    public void free() {
        optimizer.free();
        model.free();
    }
}
