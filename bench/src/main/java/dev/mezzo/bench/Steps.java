package dev.mezzo.bench;

import dev.mezzo.amp.Autocast;
import dev.mezzo.amp.GradScaler;
import dev.mezzo.core.DType;
import dev.mezzo.models.examples.gpt.Gpt;
import dev.mezzo.nn.Activation;
import dev.mezzo.nn.AdamW;
import dev.mezzo.nn.Embedding;
import dev.mezzo.nn.LSTM;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Linear;
import dev.mezzo.nn.Optimizer;
import dev.mezzo.nn.RecurrentOptions;
import dev.mezzo.nn.Sequential;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;

/** Whole training steps of the benchmark models, each on one fixed batch. */
final class Steps {
    static final Gpt.Size GPT = new Gpt.Size(96, 128, 256, 4, 4);

    static final Gpt.Size WIDE_GPT = new Gpt.Size(96, 128, 512, 8, 2);

    private Steps() {}

    static Runnable mlp(DType precision, long batch) {
        Generator random = Generator.seeded(0);
        Layer model = new Sequential(
                new Linear(784, 512, random),
                Activation.relu(),
                new Linear(512, 512, random),
                Activation.relu(),
                new Linear(512, 10, random));
        return step(model, random.randn(batch, 784), random.randint(0, 10, batch), precision);
    }

    static Runnable gpt(Gpt.Size size, DType precision, long batch) {
        Generator random = Generator.seeded(0);
        Tensor inputs = random.randint(0, size.vocabulary(), batch, size.context());
        Tensor targets = random.randint(0, size.vocabulary(), batch, size.context());
        return step(new Gpt(size, random), inputs, targets, precision);
    }

    static Runnable lstm(DType precision) {
        Generator random = Generator.seeded(0);
        Layer model = new Sequential(
                new Embedding(96, 256, random),
                new LSTM(256, 256, RecurrentOptions.DEFAULT.withLayers(2), random),
                new Linear(256, 96, random));
        return step(model, random.randint(0, 96, 32, 64), random.randint(0, 96, 32, 64), precision);
    }

    private static Runnable step(Layer model, Tensor inputs, Tensor targets, DType precision) {
        Optimizer optimizer = new AdamW(model.parameters(), 1e-3);
        GradScaler scaler = GradScaler.of(precision);
        return () -> {
            try (var _ = MemoryScope.open()) {
                Tensor loss;
                try (var _ = Autocast.to(precision)) {
                    loss = model.forward(inputs).crossEntropy(targets);
                }
                scaler.backward(loss);
                scaler.step(optimizer);
                optimizer.zeroGrad();
            }
        };
    }
}
