package dev.mezzo.spark;

import dev.mezzo.core.DType;
import dev.mezzo.nn.Activation;
import dev.mezzo.nn.AdamW;
import dev.mezzo.nn.BatchNorm;
import dev.mezzo.nn.Dropout;
import dev.mezzo.nn.Gradients;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Linear;
import dev.mezzo.nn.Optimizer;
import dev.mezzo.nn.Sequential;
import dev.mezzo.nn.Sgd;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import java.util.List;

/**
 * Learns a smooth function of each example's number.
 *
 * @param eventful whether the model has dropout and running statistics, and Adam trains it
 * @param poison the example whose loss overflows, if any
 */
record Regression(boolean eventful, int poison) implements Learner<Layer, Integer> {
    static final Regression PLAIN = new Regression(false, -1);

    @Override
    public Layer model(Generator random) {
        Layer first = new Linear(4, 16, random);
        Layer last = new Linear(16, 1, random);
        return eventful
                ? new Sequential(first, new BatchNorm(16), Activation.tanh(), new Dropout(0.1, random), last)
                : new Sequential(first, Activation.tanh(), last);
    }

    @Override
    public Optimizer optimizer(Layer model) {
        return eventful ? new AdamW(model.parameters(), 0.01) : new Sgd(model.parameters(), 0.1, 0.5);
    }

    static Tensor inputs(List<Integer> examples) {
        return Tensor.of(examples.stream().mapToInt(i -> i).toArray())
                .unsqueeze(1)
                .to(DType.F32)
                .mul(Tensor.of(new float[] {0.1f, 0.7f, 1.3f, 2.9f}))
                .sin();
    }

    @Override
    public Tensor loss(Layer model, List<Integer> examples) {
        Tensor inputs = inputs(examples);
        Tensor loss = model.forward(inputs).squeeze(1).mseLoss(inputs.sum(1).mul(0.5));
        return examples.contains(poison) ? loss.mul(1e30).mul(1e30) : loss;
    }

    @Override
    public void beforeStep(Layer model) {
        Gradients.clipNorm(model.parameters(), 1);
    }
}
