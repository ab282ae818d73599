package dev.mezzo.models.examples.cnn;

import dev.mezzo.amp.Autocast;
import dev.mezzo.amp.GradScaler;
import dev.mezzo.core.DType;
import dev.mezzo.models.TrainingStatus;
import dev.mezzo.nn.Activation;
import dev.mezzo.nn.AdamW;
import dev.mezzo.nn.Batches;
import dev.mezzo.nn.Conv2d;
import dev.mezzo.nn.Flatten;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Linear;
import dev.mezzo.nn.MaxPool2d;
import dev.mezzo.nn.Optimizer;
import dev.mezzo.nn.Schedule;
import dev.mezzo.nn.Sequential;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.ConvOptions;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.util.function.DoubleConsumer;

/** Teaches a small convolutional network to label images. The loop is the same in every precision. */
public final class CnnTrainer implements AutoCloseable {
    private static final int BATCH = 64;
    private static final double LEARNING_RATE = 4e-3;

    /** Two poolings divide each side by this. */
    private static final int SHRINKAGE = 4;

    private static final int LONGEST_SIDE = 256;

    private final Examples training;
    private final Examples test;
    private final DType precision;
    private final Generator random;
    private final Layer model;
    private final Optimizer optimizer;
    private final GradScaler scaler;

    public CnnTrainer(Examples training, Examples test, int epochs, DType precision, Generator random) {
        long height = training.images().size(1);
        long width = training.images().size(2);
        if (Math.min(height, width) < SHRINKAGE || Math.max(height, width) > LONGEST_SIDE) {
            throw new IllegalArgumentException("the images are %d by %d; use sides of %d to %d pixels"
                    .formatted(height, width, SHRINKAGE, LONGEST_SIDE));
        }
        if (test.images().size(1) != height || test.images().size(2) != width) {
            throw new IllegalArgumentException(
                    "the training images are %d by %d, but the test images %d by %d; use files of one data set"
                            .formatted(
                                    height,
                                    width,
                                    test.images().size(1),
                                    test.images().size(2)));
        }
        this.training = training;
        this.test = test;
        this.precision = precision;
        this.random = random;
        this.model = network(height, width, (long) training.labels().max().item() + 1, random);
        this.optimizer = new AdamW(model.parameters(), LEARNING_RATE);
        this.scaler = GradScaler.of(precision);
        long steps = epochs * stepsPerEpoch();
        long warmUp = steps / 20;
        optimizer.setSchedule(Schedule.cosine(steps - warmUp).afterWarmUp(warmUp));
    }

    /** Pooling comes before ReLU, which gives the same values for a quarter of the work. */
    private static Layer network(long height, long width, long classes, Generator random) {
        ConvOptions sameSize = ConvOptions.DEFAULT.withPadding(1);
        return new Sequential(
                Activation.of(pixels -> pixels.to(DType.F32).div(64).sub(1).unsqueeze(1)),
                new Conv2d(1, 16, 3, sameSize, random),
                new MaxPool2d(2),
                Activation.relu(),
                new Conv2d(16, 32, 3, sameSize, random),
                new MaxPool2d(2),
                Activation.relu(),
                new Flatten(),
                new Linear(32 * (height / SHRINKAGE) * (width / SHRINKAGE), 128, random),
                Activation.relu(),
                new Linear(128, classes, random));
    }

    public Layer model() {
        return model;
    }

    public long stepsPerEpoch() {
        return Math.ceilDiv(training.count(), BATCH);
    }

    public TrainingStatus status() {
        return TrainingStatus.of(optimizer, scaler);
    }

    /** Learns from every training image once, reports each batch's loss, and returns their mean. */
    public double trainEpoch(DoubleConsumer progress) {
        Batches batches = Batches.shuffled(training.count(), BATCH, random);
        double total = 0;
        for (int batch = 0; batch < batches.count(); batch++) {
            try (var _ = MemoryScope.open()) {
                Tensor loss;
                try (var _ = Autocast.to(precision)) {
                    loss = model.forward(batches.take(batch, training.images()))
                            .crossEntropy(batches.take(batch, training.labels()));
                }
                scaler.backward(loss);
                scaler.step(optimizer);
                optimizer.zeroGrad();
                total += loss.item();
                progress.accept(loss.item());
            }
        }
        return total / batches.count();
    }

    /** Returns the share of the test images that the network labels rightly, in the precision that it trains in. */
    public double testAccuracy() {
        double right = 0;
        for (long first = 0; first < test.count(); first += BATCH) {
            try (var _ = MemoryScope.open();
                    var _ = Autograd.off();
                    var _ = Autocast.to(precision)) {
                Tensor guesses = model.forward(test.images().slice(0, first, first + BATCH))
                        .argmax(1);
                right += guesses.eq(test.labels().slice(0, first, first + BATCH))
                        .sum()
                        .item();
            }
        }
        return right / (double) test.count();
    }

    @Override
    public void close() {
        optimizer.free();
        model.free();
    }
}
