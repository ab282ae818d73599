package dev.mezzo.spark.internal;

import dev.mezzo.nn.Layer;
import java.util.Arrays;
import java.util.List;
import java.util.function.Function;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;

/**
 * A model on an executor.
 *
 * @param cells gives each of some values the cells of its new columns
 */
public record Scorer(Layer model, Function<List<Object>, List<List<Object>>> cells) implements Residents.Loaded {
    @Override
    public void free() {
        model.free();
    }

    public static Vector vector(float[] values) {
        double[] wide = new double[values.length];
        Arrays.setAll(wide, i -> values[i]);
        return Vectors.dense(wide);
    }
}
