package dev.mezzo.spark;

import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Optimizer;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.io.Serializable;
import java.util.List;

/**
 * What {@link DataParallel} trains. It is sent to the executors, each of which makes a model of its own, so it must hold no tensor.
 *
 * @param <M> the model
 * @param <T> one example
 */
public interface Learner<M extends Layer, T> extends Serializable {
    /** Makes the model. Draw the first weights from {@code random}, and give it to dropout too: each step of each partition seeds it anew. */
    M model(Generator random) throws IOException;

    /** Makes the optimizer, with its schedule. */
    Optimizer optimizer(M model);

    /** Returns the mean loss of a partition's part of a batch, which is never empty. It runs under autocast, in a memory scope. */
    Tensor loss(M model, List<T> examples);

    /** Returns the count that {@link #loss} averages over, such as the number of tokens. By default it is the number of examples. */
    default double weight(List<T> examples) {
        return examples.size();
    }

    /** Runs just before the optimizer steps, which is the place to clip gradients. */
    default void beforeStep(M model) {}
}
