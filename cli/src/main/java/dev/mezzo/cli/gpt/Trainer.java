package dev.mezzo.cli.gpt;

import dev.mezzo.amp.Autocast;
import dev.mezzo.amp.GradScaler;
import dev.mezzo.core.DType;
import dev.mezzo.nn.AdamW;
import dev.mezzo.nn.Optimizer;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;

/** Teaches a {@link Gpt} the first 90% of a text, and measures it on the rest. The loop is the same in every precision. */
public final class Trainer {
    private static final int BATCH = 16;
    private static final double LEARNING_RATE = 3e-3;
    private static final int VALIDATION_WINDOWS = 256;

    private final Gpt model;
    private final int context;
    private final DType precision;
    private final Generator random;
    private final Optimizer optimizer;
    private final GradScaler scaler;
    private final Tensor training;
    private final Tensor validation;

    public Trainer(Gpt model, Tensor tokens, DType precision, Generator random) {
        this.model = model;
        this.context = model.size().context();
        this.precision = precision;
        this.random = random;
        this.optimizer = new AdamW(model.parameters(), LEARNING_RATE);
        this.scaler = GradScaler.of(precision);
        long split = tokens.numel() * 9 / 10;
        this.training = tokens.slice(0, 0, split).persist();
        this.validation = tokens.slice(0, split, tokens.numel()).persist();
    }

    /** Returns the fewest tokens whose last tenth holds one window. */
    public static long shortestText(int context) {
        return 10L * context + 1;
    }

    /** Learns from one random batch, and returns its loss. */
    public double step() {
        try (var _ = MemoryScope.open()) {
            Tensor starts = random.randint(0, training.numel() - context, BATCH);
            Tensor loss;
            try (var _ = Autocast.to(precision)) {
                loss = lossAt(training, starts);
            }
            scaler.backward(loss);
            scaler.step(optimizer);
            optimizer.zeroGrad();
            return loss.item();
        }
    }

    /** Returns the loss in f32, in nats per character, on evenly spaced windows of the held-out text. */
    public double validationLoss() {
        try (var _ = MemoryScope.open();
                var _ = Autograd.off()) {
            Tensor starts =
                    Tensor.linspace(0, (double) (validation.numel() - context - 1), VALIDATION_WINDOWS, DType.I64);
            // A batch at a time, so that measuring needs no more memory than training does.
            return starts.split(BATCH, 0).stream()
                    .mapToDouble(
                            batch -> model.run(() -> lossAt(validation, batch)).item())
                    .average()
                    .orElseThrow();
        }
    }

    private Tensor lossAt(Tensor tokens, Tensor starts) {
        Tensor positions = starts.unsqueeze(1).add(Tensor.arange(context + 1));
        Tensor windows = tokens.indexSelect(0, positions.flatten()).reshape(-1, context + 1);
        return model.forward(windows.slice(1, 0, context)).crossEntropy(windows.slice(1, 1, context + 1));
    }
}
