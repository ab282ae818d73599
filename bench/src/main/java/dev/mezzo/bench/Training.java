package dev.mezzo.bench;

import dev.mezzo.amp.Autocast;
import dev.mezzo.amp.GradScaler;
import dev.mezzo.core.DType;
import dev.mezzo.core.Memory;
import dev.mezzo.models.UNet;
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
import java.util.List;
import java.util.function.Supplier;

/** A model with one batch, which {@code bench/pytorch/models.py} has too. */
record Training(Layer model, Supplier<Tensor> loss) {
    static final Gpt.Size GPT = new Gpt.Size(96, 128, 256, 4, 4);
    static final Gpt.Size WIDE_GPT = new Gpt.Size(96, 128, 512, 8, 2);

    private static Training classifying(Layer model, Tensor inputs, Tensor labels) {
        return new Training(model, () -> model.forward(inputs).crossEntropy(labels));
    }

    static Training mlp(long batch) {
        Generator random = Generator.seeded(0);
        Layer model = new Sequential(
                new Linear(784, 512, random),
                Activation.relu(),
                new Linear(512, 512, random),
                Activation.relu(),
                new Linear(512, 10, random));
        return classifying(model, random.randn(batch, 784), random.randint(0, 10, batch));
    }

    static Training gpt(Gpt.Size size, long batch) {
        Generator random = Generator.seeded(0);
        Tensor inputs = random.randint(0, size.vocabulary(), batch, size.context());
        Tensor targets = random.randint(0, size.vocabulary(), batch, size.context());
        return classifying(new Gpt(size, random), inputs, targets);
    }

    static Training lstm(long length) {
        Generator random = Generator.seeded(0);
        Layer model = new Sequential(
                new Embedding(96, 256, random),
                new LSTM(256, 256, RecurrentOptions.DEFAULT.withLayers(2), random),
                new Linear(256, 96, random));
        return classifying(model, random.randint(0, 96, 32, length), random.randint(0, 96, 32, length));
    }

    static Training resNet(long height, long width) {
        Generator random = Generator.seeded(0);
        return classifying(
                new ImageClassifiers(random).resNet(), random.randn(16, 3, height, width), random.randint(0, 10, 16));
    }

    static Training mobileNet() {
        Generator random = Generator.seeded(0);
        return classifying(
                new ImageClassifiers(random).mobileNet(), random.randn(8, 3, 96, 96), random.randint(0, 10, 8));
    }

    static Training uNet() {
        Generator random = Generator.seeded(0);
        UNet model = UNet.create(3, 3, List.of(32, 64, 64), random);
        Tensor images = random.randn(8, 3, 32, 32);
        Tensor timesteps = random.randint(0, 1000, 8);
        Tensor noise = random.randn(8, 3, 32, 32);
        return new Training(model, () -> model.forward(images, timesteps).mseLoss(noise));
    }

    Runnable step(DType precision) {
        Optimizer optimizer = new AdamW(model.parameters(), 1e-3);
        GradScaler scaler = GradScaler.of(precision);
        return () -> {
            try (var _ = MemoryScope.open()) {
                scaler.backward(lossIn(precision));
                scaler.step(optimizer);
                optimizer.zeroGrad();
            }
        };
    }

    /** Returns the bytes that a forward pass leaves for backward, beside the parameters and the batch. */
    long heldForBackward(DType precision) {
        try (var _ = MemoryScope.open()) {
            Memory.trim();
            long before = Memory.liveBytes();
            try (var _ = MemoryScope.open()) {
                lossIn(precision).keep();
            }
            return Memory.liveBytes() - before;
        }
    }

    private Tensor lossIn(DType precision) {
        try (var _ = Autocast.to(precision)) {
            return loss.get();
        }
    }
}
