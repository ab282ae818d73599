package dev.mezzo.tests;

import dev.mezzo.amp.Autocast;
import dev.mezzo.amp.GradScaler;
import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.models.examples.gpt.Gpt;
import dev.mezzo.nn.AdamW;
import dev.mezzo.nn.AdaptiveAvgPool2d;
import dev.mezzo.nn.AvgPool2d;
import dev.mezzo.nn.BatchNorm;
import dev.mezzo.nn.Conv2d;
import dev.mezzo.nn.GRU;
import dev.mezzo.nn.GroupNorm;
import dev.mezzo.nn.LSTM;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.MaxPool2d;
import dev.mezzo.nn.Optimizer;
import dev.mezzo.nn.Sequential;
import dev.mezzo.tensor.ConvOptions;
import dev.mezzo.tensor.Fusion;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.PoolOptions;
import dev.mezzo.tensor.Tensor;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** A short training run in each precision, and the kernels that it misses, boiled down to one number. */
final class ShortRun {
    /** No size is a multiple of a vector, and the products are large enough to be split over threads. */
    static final Gpt.Size SIZE = new Gpt.Size(37, 53, 42, 2, 1);

    private static final List<DType> PRECISIONS = List.of(DType.F32, DType.BF16, DType.F16);

    private ShortRun() {}

    public static void main(String[] arguments) {
        System.out.println(hash());
    }

    static int hash() {
        try (var _ = MemoryScope.open()) {
            Generator random = Generator.seeded(7);
            Gpt model = new Gpt(SIZE, random);
            Optimizer optimizer = new AdamW(model.parameters(), 1e-2);
            for (DType precision : PRECISIONS) {
                Tensor tokens = random.randint(0, SIZE.vocabulary(), 5, SIZE.context());
                GradScaler scaler = GradScaler.of(precision);
                try (var _ = Autocast.to(precision)) {
                    scaler.backward(
                            model.forward(tokens).crossEntropy(tokens.flip(1)).mul(0.01));
                }
                if (!scaler.step(optimizer)) {
                    throw new AssertionError("a skipped step would hide the gradients of " + precision);
                }
                optimizer.zeroGrad();
            }
            List<Tensor> results = new ArrayList<>(model.parameters());
            Tensor x = random.normal(0, 3, 7, 5003);
            results.addAll(List.of(
                    x.tanh(),
                    x.sigmoid(),
                    x.erf(),
                    x.abs().log(),
                    x.silu(),
                    x.geluTanh(),
                    x.softmax(1),
                    x.sum(),
                    x.sum(0),
                    x.to(DType.BF16).sum(1),
                    x.variance(1),
                    x.matmul(x.transpose(0, 1)),
                    x.to(DType.F8_E4M3),
                    x.to(DType.F8_E5M2, Rounding.stochastic(1)),
                    x.to(DType.F16, Rounding.TOWARD_ZERO)));
            results.addAll(imageResults(random));
            Tensor half = x.select(0, 1).slice(0, 0, 4992).to(DType.BF16);
            results.add(
                    Fusion.run(() -> half.mul(half).sub(half).tanh().mul(half).add(0.3)));
            results.addAll(layerResults(
                    new Sequential(
                            new Conv2d(16, 17, 3, ConvOptions.DEFAULT.withPadding(1), random),
                            new GroupNorm(1, 17),
                            new Conv2d(17, 17, 3, ConvOptions.DEFAULT.withGroups(17), random)),
                    random.randn(2, 16, 5, 7),
                    random));
            results.addAll(layerResults(
                    new Sequential(new LSTM(5, 9, random), new GRU(9, 7, random)), random.randn(3, 4, 5), random));
            Tensor row = x.select(0, 0);
            results.add(Fusion.run(() -> row.mul(row)
                    .add(row.to(DType.BF16).mul(0.3).relu())
                    .sub(1)
                    .exp()
                    .clamp(0.5, 2.0)
                    .to(DType.F16)));
            int hash = results.stream()
                    .map(result -> Arrays.hashCode(result.toFloatArray()))
                    .toList()
                    .hashCode();
            model.free();
            optimizer.free();
            return hash;
        }
    }

    private static List<Tensor> layerResults(Layer model, Tensor input, Generator random) {
        Tensor output = model.forward(input.requiresGrad(true));
        output.backward(random.randn(output.shape().toArray()));
        List<Tensor> results = new ArrayList<>(List.of(output, input.grad()));
        model.parameters().forEach(parameter -> results.add(parameter.grad()));
        model.free();
        return results;
    }

    /** Returns what a small image model computes and learns in each precision, with its running statistics. */
    private static List<Tensor> imageResults(Generator random) {
        Layer model = new Sequential(
                new Conv2d(3, 10, 3, ConvOptions.DEFAULT.withPadding(1), random),
                new BatchNorm(10),
                new MaxPool2d(PoolOptions.window(3).withStride(2)),
                new Conv2d(10, 6, 3, ConvOptions.DEFAULT.withStride(2).withGroups(2), random),
                new AvgPool2d(2),
                new AdaptiveAvgPool2d(2, 1));
        List<Tensor> results = new ArrayList<>();
        for (DType precision : PRECISIONS) {
            Tensor images = random.randn(5, 3, 29, 31).requiresGrad(true);
            try (var _ = Autocast.to(precision)) {
                results.add(model.forward(images));
            }
            results.getLast().backward(random.randn(5, 6, 2, 1));
            results.add(images.grad());
        }
        model.parameters().forEach(parameter -> results.add(parameter.grad()));
        results.addAll(model.state().values());
        model.free();
        return results;
    }
}
