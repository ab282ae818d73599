package dev.mezzo.spark.internal;

import java.io.IOException;
import java.io.Serializable;
import java.util.List;

/**
 * What a stage does on an executor.
 *
 * @param <M> the loaded model, which all the tasks of an executor share
 */
public interface Scorer<M> extends Serializable {
    M load(ModelSource source) throws IOException, ReflectiveOperationException;

    /** Returns the cells of the new columns for each value. No value is null. */
    List<List<Object>> score(M model, List<Object> values);

    void free(M model);
}
