package dev.mezzo.nn;

import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.autograd.Step;
import java.util.List;

/** An optimizer as a user would write it. */
final class Adagrad extends CustomOptimizer {
    Adagrad(List<Tensor> parameters, double learningRate) {
        super(parameters, learningRate, List.of("sum"));
    }

    @Override
    protected void update(Step step) {
        Tensor sum = step.state("sum").addInPlace(step.gradient().pow(2));
        step.weight().addInPlace(step.gradient().div(sum.sqrt().add(1e-10)), -step.learningRate());
    }
}
