package dev.mezzo.spark;

import dev.mezzo.amp.Autocast;
import dev.mezzo.amp.Policy;
import dev.mezzo.core.DType;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Layers;
import dev.mezzo.spark.internal.ModelSource;
import dev.mezzo.spark.internal.Scorer;
import dev.mezzo.tensor.ScaledFormat;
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

    /** Returns the reader that Spark loads a saved stage with. */
    public static MLReader<ModelTransformer> read() {
        return reader();
    }

    /** Loads a stage that {@code save} wrote. */
    public static ModelTransformer load(String path) {
        return read().load(path);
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
        return List.of(column(getOutputCol(), SQLDataTypes.VectorType()));
    }

    @Override
    String loader() {
        return required(implementation());
    }

    @Override
    Scorer<?> scorer() {
        return new ColumnModelScorer<>();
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

    private record Loaded<M extends Layer>(ColumnModel<M, Object> implementation, M model, Policy policy) {}

    private record ColumnModelScorer<M extends Layer>() implements Scorer<Loaded<M>> {
        @Override
        public Loaded<M> load(ModelSource source) throws IOException, ReflectiveOperationException {
            @SuppressWarnings("unchecked") // The user says what the column holds.
            var implementation =
                    (ColumnModel<M, Object>) constructorOf(source.loader()).newInstance();
            M model = implementation.load(source.name());
            Policy policy = source.options().policy();
            policy.applyTo(model);
            if (source.weights() != null) {
                Layers.narrow(model, ScaledFormat.parse(source.weights()), _ -> true);
            }
            model.eval();
            return new Loaded<>(
                    implementation,
                    model,
                    policy.withPrecision(policy.precision().orElse(DType.F32)));
        }

        @Override
        public List<List<Object>> score(Loaded<M> loaded, List<Object> values) {
            Tensor results;
            try (var _ = Autocast.to(loaded.policy)) {
                results = loaded.implementation.apply(loaded.model, values);
            }
            if (results.rank() == 0 || results.size(0) != values.size()) {
                throw new IllegalArgumentException(
                        "ModelTransformer: %s returned the shape %s for %d values; return one result for each"
                                .formatted(loaded.implementation.getClass().getName(), results.shape(), values.size()));
            }
            return results.unbind(0).stream()
                    .map(row -> List.<Object>of(Vectors.dense(row.toDoubleArray())))
                    .toList();
        }

        @Override
        public void free(Loaded<M> loaded) {
            loaded.model.free();
        }
    }
}
