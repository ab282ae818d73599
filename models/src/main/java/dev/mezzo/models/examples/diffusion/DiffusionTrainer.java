package dev.mezzo.models.examples.diffusion;

import dev.mezzo.amp.Autocast;
import dev.mezzo.amp.GradScaler;
import dev.mezzo.core.DType;
import dev.mezzo.models.TrainingStatus;
import dev.mezzo.models.UNet;
import dev.mezzo.models.examples.cnn.Examples;
import dev.mezzo.nn.AdamW;
import dev.mezzo.nn.Gradients;
import dev.mezzo.nn.MovingAverage;
import dev.mezzo.nn.Optimizer;
import dev.mezzo.nn.Schedule;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Stateful;
import dev.mezzo.tensor.Tensor;
import java.util.List;
import java.util.Map;

/**
 * Teaches a small UNet to draw images of a given label. The loop is the same in every precision.
 *
 * <p>An image is mixed with noise as {@code cos(a) image + sin(a) noise}, for an angle from 0 to a right one: the cosine
 * schedule. The UNet predicts the velocity, which is that mixture's derivative by the angle.
 */
public final class DiffusionTrainer implements AutoCloseable {
    private static final int BATCH = 32;
    private static final double LEARNING_RATE = 4e-3;
    private static final double AVERAGE_DECAY = 0.995;
    private static final List<Integer> WIDTHS = List.of(24, 48);
    private static final int SAMPLING_STEPS = 20;
    private static final int LONGEST_SIDE = 128;
    private static final double RIGHT_ANGLE = Math.PI / 2;

    /** The UNet sees each 2 by 2 patch as one pixel of four channels, which saves three quarters of the work. */
    private static final int PATCH = 4;

    private final Examples data;
    private final int labels;
    private final long rows;
    private final long columns;
    private final DType precision;
    private final Generator random;
    private final UNet model;
    private final Optimizer optimizer;
    private final GradScaler scaler;
    private final MovingAverage average;

    /** The rate warms up, and then falls to zero at the last of {@code steps}. */
    public DiffusionTrainer(Examples data, long steps, DType precision, Generator random) {
        long height = data.images().size(1);
        long width = data.images().size(2);
        if (Math.max(height, width) > LONGEST_SIDE) {
            throw new IllegalArgumentException(
                    "the images are %d by %d; use sides of up to %d pixels".formatted(height, width, LONGEST_SIDE));
        }
        this.data = data;
        this.labels = (int) data.labels().max().item() + 1;
        this.rows = Math.ceilDiv(height, 2);
        this.columns = Math.ceilDiv(width, 2);
        this.precision = precision;
        this.random = random;
        this.model = network(random);
        this.optimizer = new AdamW(model.parameters(), LEARNING_RATE);
        this.scaler = GradScaler.of(precision);
        this.average = new MovingAverage(model, AVERAGE_DECAY, true);
        long warmUp = steps / 30;
        optimizer.setSchedule(Schedule.cosine(steps - warmUp).afterWarmUp(warmUp));
    }

    /** Each label has an input channel, which is all ones for its images. */
    private UNet network(Generator generator) {
        return UNet.create(PATCH + labels, PATCH, WIDTHS, generator);
    }

    public UNet model() {
        return model;
    }

    public TrainingStatus status() {
        return TrainingStatus.of(optimizer, scaler);
    }

    /** Returns all that a checkpoint needs for the run to go on with the same bits. */
    public Map<String, Stateful> parts() {
        return Map.of("model", model, "optimizer", optimizer, "scaler", scaler, "average", average, "random", random);
    }

    /** Learns from one random batch, and returns its loss. */
    public double step() {
        try (var _ = MemoryScope.open()) {
            Tensor chosen = random.randint(0, data.count(), BATCH);
            Tensor images = toPatches(data.images().indexSelect(0, chosen));
            Tensor noise = random.randn(images.shape().toArray());
            Tensor angles = random.uniform(0, RIGHT_ANGLE, BATCH, 1, 1, 1);
            Tensor noisy = images.mul(angles.cos()).add(noise.mul(angles.sin()));
            Tensor velocity = noise.mul(angles.cos()).sub(images.mul(angles.sin()));

            Tensor loss = predict(model, noisy, angles, data.labels().indexSelect(0, chosen))
                    .mseLoss(velocity);
            scaler.backward(loss);
            Gradients.clipNorm(optimizer.parameters(), 1);
            scaler.step(optimizer);
            optimizer.zeroGrad();
            average.update();
            return loss.item();
        }
    }

    private Tensor predict(UNet network, Tensor noisy, Tensor angles, Tensor wanted) {
        Tensor planes = wanted.to(DType.I64).oneHot(labels).to(DType.F32).reshape(-1, labels, 1, 1);
        Tensor input = Tensor.cat(List.of(noisy, planes.expand(noisy.size(0), labels, rows, columns)), 1);
        Tensor timesteps = angles.flatten().mul(1000 / RIGHT_ANGLE);
        try (var _ = Autocast.to(precision)) {
            return network.forward(input, timesteps).to(DType.F32);
        }
    }

    /** Draws u8 images [labels, count, height, width] with the averaged weights. The run stays as it is. */
    public Tensor sample(int count, Generator noise) {
        UNet averaged = network(Generator.seeded(0));
        try (var _ = MemoryScope.open();
                var _ = Autograd.off()) {
            average.copyTo(averaged);
            Tensor wanted =
                    Tensor.arange(labels).unsqueeze(1).expand(labels, count).flatten();
            List<Tensor> batches = wanted.split(BATCH, 0).stream()
                    .map(batch -> toPixels(denoise(averaged, batch, noise)))
                    .toList();
            Tensor images = Tensor.cat(batches, 0);
            return images.reshape(labels, count, images.size(1), images.size(2)).keep();
        } finally {
            averaged.free();
        }
    }

    /** DDIM: each step estimates the image and the noise, and mixes them again at a smaller angle. */
    private Tensor denoise(UNet network, Tensor wanted, Generator generator) {
        try (var _ = MemoryScope.open()) {
            Tensor noisy = generator.randn(wanted.numel(), PATCH, rows, columns);
            for (int step = SAMPLING_STEPS; step > 0; step--) {
                Tensor angle = Tensor.scalar(RIGHT_ANGLE * step / SAMPLING_STEPS, DType.F32);
                Tensor next = Tensor.scalar(RIGHT_ANGLE * (step - 1) / SAMPLING_STEPS, DType.F32);
                Tensor velocity = predict(network, noisy, angle, wanted);
                Tensor images =
                        noisy.mul(angle.cos()).sub(velocity.mul(angle.sin())).clamp(-1, 1);
                Tensor noise = noisy.sub(images.mul(angle.cos())).div(angle.sin());
                noisy = images.mul(next.cos()).add(noise.mul(next.sin()));
            }
            return noisy.keep();
        }
    }

    /** Takes u8 images to patches with values from -1 to 1. An odd side gets a black edge. */
    private Tensor toPatches(Tensor pixels) {
        return pixels.to(DType.F32)
                .pad(0, pixels.size(2) % 2, 0, pixels.size(1) % 2)
                .div(127.5)
                .sub(1)
                .reshape(-1, rows, 2, columns, 2)
                .permute(0, 2, 4, 1, 3)
                .flatten(1, 2);
    }

    private Tensor toPixels(Tensor patches) {
        return patches.reshape(-1, 2, 2, rows, columns)
                .permute(0, 3, 1, 4, 2)
                .reshape(-1, 2 * rows, 2 * columns)
                .slice(1, 0, data.images().size(1))
                .slice(2, 0, data.images().size(2))
                .add(1)
                .mul(127.5)
                .round()
                .to(DType.U8);
    }

    @Override
    public void close() {
        average.free();
        optimizer.free();
        model.free();
    }
}
