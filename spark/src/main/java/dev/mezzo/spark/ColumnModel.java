package dev.mezzo.spark;

import dev.mezzo.nn.Layer;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.util.List;

/**
 * A model of your own, for {@link ModelTransformer}. The class must be public, with a public constructor that takes no arguments.
 *
 * @param <M> the model
 * @param <T> a value of the input column, as a {@code Row} gives it, except that an array is a {@code List}
 */
public interface ColumnModel<M extends Layer, T> {
    /** Makes the model on an executor, which then puts it in evaluation mode. {@code source} is what {@link ModelStage#setModel} was given. */
    M load(String source) throws IOException;

    /** Returns the results, with one for each value along the first dimension. No value is null. Several tasks may call it at once. */
    Tensor apply(M model, List<T> values);
}
