package dev.mezzo.spark;

import dev.mezzo.nn.Layer;
import dev.mezzo.spark.internal.ModelSource;
import dev.mezzo.spark.internal.Scorer;
import dev.mezzo.spark.internal.Scoring;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.io.Serial;
import java.lang.reflect.Constructor;
import java.util.List;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.ml.util.MLReader;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructField;

/** Adds the results of a {@link ColumnModel} for each value, flattened to a vector. */
public final class ModelTransformer extends ModelStage<ModelTransformer> {
    @Serial
    private static final long serialVersionUID = 1;

    /** Makes a stage that reads the column "features" and adds "output". */
    public ModelTransformer() {
        this(Identifiable.randomUID("ModelTransformer"));
    }

    /** Makes a stage with this id, as Spark does when it loads or copies one. */
    public ModelTransformer(String uid) {
        super(uid, "features", "output", 64);
    }

    /** Returns what Spark loads a saved stage with. */
    public static MLReader<ModelTransformer> read() {
        return reader();
    }

    /** Returns the parameter of {@link #setImplementation}. */
    public Param<String> implementation() {
        return text("implementation", "the class that loads and runs the model");
    }

    /** Names the class that loads and runs the model. */
    public ModelTransformer setImplementation(Class<? extends ColumnModel<?, ?>> type) {
        var _ = constructorOf(type.getName());
        return with(implementation(), type.getName());
    }

    @Override
    List<StructField> added(DataType input) {
        return List.of(column(required(outputCol()), SQLDataTypes.VectorType()));
    }

    @Override
    String kind() {
        return required(implementation());
    }

    @Override
    Scoring.Loader loader() {
        return source -> scorer((ColumnModel<?, ?>) constructorOf(source.kind()).newInstance(), source);
    }

    /** The name may come from a saved pipeline, so no code of the class runs unless it is of the right kind. */
    private static Constructor<?> constructorOf(String name) {
        try {
            return Class.forName(name, false, Thread.currentThread().getContextClassLoader())
                    .asSubclass(ColumnModel.class)
                    .getConstructor();
        } catch (ReflectiveOperationException | ClassCastException e) {
            throw new IllegalArgumentException(
                    "ModelTransformer: cannot make %s; ship a public ColumnModel with a public constructor that takes no arguments"
                            .formatted(name),
                    e);
        }
    }

    @SuppressWarnings("unchecked") // The user says what the column holds.
    private static <M extends Layer, T> Scorer scorer(ColumnModel<M, T> own, ModelSource source) throws IOException {
        M model = own.load(source.name());
        source.fit(model);
        return new Scorer(model, values -> {
            Tensor results = own.apply(model, (List<T>) values);
            if (results.rank() == 0 || results.size(0) != values.size()) {
                throw new IllegalArgumentException(
                        "ModelTransformer: %s returned the shape %s for %d values; return one result for each"
                                .formatted(source.kind(), results.shape(), values.size()));
            }
            return results.unbind(0).stream()
                    .map(row -> List.<Object>of(Vectors.dense(row.toDoubleArray())))
                    .toList();
        });
    }
}
