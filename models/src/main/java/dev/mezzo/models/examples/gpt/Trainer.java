package dev.mezzo.models.examples.gpt;

import dev.mezzo.amp.Autocast;
import dev.mezzo.amp.GradScaler;
import dev.mezzo.amp.Trace;
import dev.mezzo.core.DType;
import dev.mezzo.models.Savings;
import dev.mezzo.models.TrainingStatus;
import dev.mezzo.nn.Adam;
import dev.mezzo.nn.AdamW;
import dev.mezzo.nn.Layers;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Stateful;
import dev.mezzo.tensor.Tensor;
import java.util.List;
import java.util.Map;

/** Teaches a {@link Gpt} the first 90% of a text, and measures it on the rest. The loop is the same in every precision. */
public final class Trainer implements AutoCloseable {
    private static final int VALIDATION_WINDOWS = 256;

    private final Gpt model;
    private final int context;
    private final DType precision;
    private final int batch;
    private final Generator random;
    private final Adam optimizer;
    private final GradScaler scaler;
    private final Tensor training;
    private final Tensor validation;
    private Savings savings = Savings.NONE;
    private List<Layers.Attachment> recomputing = List.of();

    public Trainer(Gpt model, Tensor tokens, DType precision, int batch, double learningRate, Generator random) {
        this.model = model;
        this.context = model.size().context();
        this.precision = precision;
        this.batch = batch;
        this.random = random;
        this.optimizer = new AdamW(model.parameters(), learningRate);
        this.scaler = GradScaler.of(precision);
        long split = tokens.numel() * 9 / 10;
        this.training = tokens.slice(0, 0, split).persist();
        this.validation = tokens.slice(0, split, tokens.numel()).persist();
    }

    /** Chooses how the steps from now on save memory. */
    public void useSavings(Savings chosen) {
        savings = chosen;
        optimizer.setStateBits(chosen.optimizerBits());
        recomputing.forEach(Layers.Attachment::close);
        recomputing = chosen.recompute()
                ? model.blocks().stream().map(Layers::recompute).toList()
                : List.of();
    }

    /** Returns the fewest tokens whose last tenth holds one window. */
    public static long shortestText(int context) {
        return 10L * context + 1;
    }

    /**
     * Learns from one random batch, and returns its loss.
     *
     * @throws ArithmeticException naming the first guilty operation, if the loss or a gradient is not finite
     */
    public double step() {
        try (var _ = MemoryScope.open()) {
            Tensor starts = random.randint(0, training.numel() - context, batch);
            double loss = backward(starts);
            if (!Double.isFinite(loss) || hasBrokenGradients()) {
                throw diagnose(() -> backward(starts));
            }
            scaler.step(optimizer);
            optimizer.zeroGrad();
            return loss;
        }
    }

    private double backward(Tensor starts) {
        Tensor loss;
        try (var _ = Autocast.to(precision);
                var _ = savings.narrowActivations() ? Autograd.narrowActivations() : Autograd.on()) {
            loss = lossAt(training, starts);
        }
        scaler.backward(loss);
        return loss.item();
    }

    private Tensor lossAt(Tensor tokens, Tensor starts) {
        Tensor positions = starts.unsqueeze(1).add(Tensor.arange(context + 1));
        Tensor windows = tokens.indexSelect(0, positions.flatten()).reshape(-1, context + 1);
        return model.forward(windows.slice(1, 0, context)).crossEntropy(windows.slice(1, 1, context + 1));
    }

    /** While the scale can still shrink, an overflow is routine and the scaler skips the step. */
    private boolean hasBrokenGradients() {
        return scaler.scale() <= 1
                && optimizer.parameters().stream()
                        .map(Tensor::grad)
                        .anyMatch(gradient -> gradient != null
                                && !Double.isFinite(gradient.sum().item()));
    }

    /** Replays what went wrong with numeric checks on, which are too slow to leave on. */
    private ArithmeticException diagnose(Runnable replay) {
        optimizer.zeroGrad();
        try (Trace trace = Trace.withChecks()) {
            replay.run();
            return new ArithmeticException(
                    trace.culprit().map(Object::toString).orElse("a parameter was not finite before the step"));
        }
    }

    /**
     * Returns the loss in f32, in nats per character, on evenly spaced windows of the held-out text.
     *
     * @throws ArithmeticException naming the first guilty operation, if it is not finite
     */
    public double validationLoss() {
        try (var _ = MemoryScope.open();
                var _ = Autograd.off()) {
            Tensor starts =
                    Tensor.linspace(0, (double) (validation.numel() - context - 1), VALIDATION_WINDOWS, DType.I64);
            double total = 0;
            // A batch at a time, so that measuring needs no more memory than training does.
            for (Tensor part : starts.split(batch, 0)) {
                total += model.run(() -> lossAt(validation, part)).item() * (double) part.numel();
                if (!Double.isFinite(total)) {
                    throw diagnose(() -> lossAt(validation, part));
                }
            }
            return total / VALIDATION_WINDOWS;
        }
    }

    public TrainingStatus status() {
        return TrainingStatus.of(optimizer, scaler);
    }

    /** Returns all that a checkpoint must hold for training to go on with the same bits. */
    public Map<String, Stateful> parts() {
        return Map.of("model", model, "optimizer", optimizer, "scaler", scaler, "random", random);
    }

    /** Frees the optimizer's state and the text. The model lives on. */
    @Override
    public void close() {
        recomputing.forEach(Layers.Attachment::close);
        optimizer.free();
        training.free();
        validation.free();
    }
}
