package example;

import dev.mezzo.amp.Autocast;
import dev.mezzo.core.DType;
import dev.mezzo.nn.Activation;
import dev.mezzo.nn.AdamW;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Linear;
import dev.mezzo.nn.Optimizer;
import dev.mezzo.nn.Sequential;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;

/** Learns which points of a square lie outside a circle. */
public class Circle {
    public static void main(String[] arguments) {
        Generator random = Generator.seeded(0);
        Layer model = new Sequential(new Linear(2, 16, random), Activation.relu(), new Linear(16, 2, random));
        Optimizer optimizer = new AdamW(model.parameters(), 0.05);

        for (int step = 0; step < 100; step++) {
            try (var _ = MemoryScope.open()) { // frees this step's tensors
                Tensor points = random.uniform(-1, 1, 128, 2);
                Tensor labels = outside(points);
                Tensor loss;
                try (var _ = Autocast.to(DType.BF16)) { // the layers give bf16, and the loss stays f32
                    loss = model.forward(points).crossEntropy(labels);
                }
                loss.backward();
                optimizer.step();
                optimizer.zeroGrad();
            }
        }

        Tensor unseen = random.uniform(-1, 1, 1000, 2);
        Tensor right = model.forward(unseen).argmax(1).eq(outside(unseen));
        System.out.println(Math.round(right.sum().item() / 10) + "% right"); // 97% right
    }

    private static Tensor outside(Tensor points) {
        return points.mul(points).sum(1).gt(0.64).to(DType.I64);
    }
}
