package dev.mezzo.models;

import dev.mezzo.amp.GradScaler;
import dev.mezzo.nn.Optimizer;

/**
 * What is worth logging beside the loss, after a step of training.
 *
 * @param learningRate that of the latest step, with its schedule
 * @param lossScale that of the next step, which is 1 unless the run is in f16
 * @param skippedSteps how many steps so far changed nothing, because a gradient was not finite
 */
public record TrainingStatus(double learningRate, double lossScale, long skippedSteps) {
    /** Returns the status of a loop that steps this optimizer through this scaler. */
    public static TrainingStatus of(Optimizer optimizer, GradScaler scaler) {
        return new TrainingStatus(optimizer.lastLearningRate(), scaler.scale(), scaler.skippedSteps());
    }
}
