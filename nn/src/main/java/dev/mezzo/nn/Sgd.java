package dev.mezzo.nn;

import dev.mezzo.core.Shape;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.ParameterUpdate;
import java.util.List;
import java.util.Map;

/** Stochastic gradient descent, with momentum as PyTorch defines it. */
public final class Sgd extends Optimizer {
    private final double momentum;
    private boolean nesterov;

    /** Optimizes the given parameters, without momentum. */
    public Sgd(List<Tensor> parameters, double learningRate) {
        this(parameters, learningRate, 0);
    }

    /** Optimizes the given parameters, keeping this share of the velocity from step to step. */
    public Sgd(List<Tensor> parameters, double learningRate, double momentum) {
        super(parameters, learningRate, 0);
        this.momentum = requireNonNegative("the momentum", momentum);
    }

    /** Chooses Nesterov's form of momentum, or the plain one. */
    public void setNesterov(boolean nesterov) {
        this.nesterov = nesterov;
    }

    @Override
    Map<String, Shape> stateShapes(Shape parameter) {
        return momentum == 0 ? Map.of() : alike(parameter, "momentum_buffer");
    }

    @Override
    Map<String, Object> ruleSettings() {
        return Map.of("rule", "SGD", "momentum", momentum, "nesterov", nesterov);
    }

    @Override
    Runnable prepare(ParameterUpdate update, long step, double learningRate, double weightDecay) {
        return () -> update.sgd(learningRate, momentum, weightDecay, nesterov);
    }
}
