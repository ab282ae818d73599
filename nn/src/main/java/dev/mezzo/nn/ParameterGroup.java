package dev.mezzo.nn;

import dev.mezzo.tensor.Tensor;
import java.util.List;

/** Some of an optimizer's parameters, with their own learning rate and weight decay. */
public final class ParameterGroup {
    private final List<Tensor> parameters;
    private double learningRate;
    private double weightDecay;

    ParameterGroup(List<Tensor> parameters, double learningRate, double weightDecay) {
        this.parameters = List.copyOf(parameters);
        setLearningRate(learningRate);
        setWeightDecay(weightDecay);
    }

    /** Returns the parameters themselves. */
    public List<Tensor> parameters() {
        return parameters;
    }

    /** Returns the learning rate, before any schedule. */
    public double learningRate() {
        return learningRate;
    }

    /** Sets the learning rate. */
    public void setLearningRate(double rate) {
        learningRate = Optimizer.requireNonNegative("the learning rate", rate);
    }

    /** Returns the weight decay. */
    public double weightDecay() {
        return weightDecay;
    }

    /** Sets the weight decay. */
    public void setWeightDecay(double decay) {
        weightDecay = Optimizer.requireNonNegative("the weight decay", decay);
    }
}
