package dev.mezzo.models.internal.tuning;

import dev.mezzo.tensor.Tensor;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** The examples of a run, and their loss. */
public interface TrainingSet {
    /** How a run takes its passes through the model. */
    interface Passes {
        /** Runs the model's code in the run's precision. */
        Tensor forward(Supplier<Tensor> code);

        /** Adds the gradients of a part of the loss to the parameters'. */
        void backward(Tensor loss);
    }

    int size();

    /** Returns how many texts were cut to fit. */
    int truncated();

    /** Returns all the numbers that tell these examples from any others. Stored checkpoints depend on their order. */
    Stream<long[]> contents();

    /** Finds the gradients of a batch's mean loss, and returns that loss. A large batch takes several passes, and no more memory. */
    double backward(int[] batch, Passes passes);
}
