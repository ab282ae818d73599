package dev.mezzo.spark;

import dev.mezzo.amp.Policy;
import dev.mezzo.core.DType;
import dev.mezzo.spark.internal.ModelSource;
import dev.mezzo.spark.internal.Scoring;
import dev.mezzo.tensor.ScaledFormat;
import java.io.Serial;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.stream.Stream;
import org.apache.spark.ml.Transformer;
import org.apache.spark.ml.param.IntParam;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.DefaultParamsReader;
import org.apache.spark.ml.util.DefaultParamsWritable;
import org.apache.spark.ml.util.MLReader;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StringType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

/**
 * A stage of a pipeline that adds a model's results to each row. An executor loads the model once for all its tasks. A null gives null.
 * Saving a stage stores its settings, and not the model's files.
 *
 * @param <S> the stage's own class, which its setters return
 */
public abstract sealed class ModelStage<S extends ModelStage<S>> extends Transformer implements DefaultParamsWritable
        permits TextEmbedder, TextClassifier, ModelTransformer {
    @Serial
    private static final long serialVersionUID = 1;

    private static final String VERSION = "1";

    private final String uid;

    @SuppressWarnings("this-escape") // Only final classes extend this, and they have no fields.
    ModelStage(String uid, String input, String output, int batchSize) {
        this.uid = uid;
        setDefault(formatVersion(), VERSION);
        setDefault(inputCol(), input);
        setDefault(outputCol(), output);
        setDefault(batchSize(), batchSize);
    }

    /** Returns the columns that this adds. */
    abstract List<StructField> added(DataType input);

    abstract Scoring.Loader loader();

    /** Tells apart the things that stages make of one model. */
    String kind() {
        return getClass().getName();
    }

    @Override
    public String uid() {
        return uid;
    }

    /** Spark tells parameters apart by their stage and name, and finds them through the methods that return them. */
    final Param<String> text(String name, String meaning) {
        return new Param<>(this, name, meaning);
    }

    @SuppressWarnings("unchecked") // Each subclass passes itself.
    final <V> S with(Param<V> parameter, V value) {
        return (S) set(parameter, Objects.requireNonNull(value, () -> parameter.name() + " is null"));
    }

    /** Returns the parameter that holds the version of the saved form. */
    public Param<String> formatVersion() {
        return text("formatVersion", "the version of the saved settings");
    }

    /** Returns the parameter of {@link #setInputCol}. */
    public Param<String> inputCol() {
        return text("inputCol", "the column to read");
    }

    /** Returns the parameter of {@link #setOutputCol}. */
    public Param<String> outputCol() {
        return text("outputCol", "the column to add");
    }

    /** Returns the parameter of {@link #setModel}. */
    public Param<String> model() {
        return text("model", "where the model is");
    }

    /** Returns the parameter of {@link #setPrecision}. */
    public Param<String> precision() {
        return text("precision", "f32, bf16 or f16");
    }

    /** Returns the parameter of {@link #setWeights}. */
    public Param<String> weights() {
        return text("weights", "int8, e4m3, mxfp8 or mxfp4");
    }

    /** Returns the parameter of {@link #setPolicy}. */
    public Param<String> policy() {
        return text("policy", "the text of a policy");
    }

    /** Returns the parameter of {@link #setBatchSize}. */
    public IntParam batchSize() {
        return new IntParam(uid, "batchSize", "how many rows go to the model at once");
    }

    /** Names the column to read. */
    public S setInputCol(String column) {
        return with(inputCol(), column);
    }

    /** Names the column to add. */
    public S setOutputCol(String column) {
        return with(outputCol(), column);
    }

    /** Says where each executor finds the model: a folder, an archive that the job ships, or a name in Hugging Face's cache. */
    public S setModel(String source) {
        return with(model(), source);
    }

    /** Sets what autocast lowers to. Without a policy, a pretrained model's weights are cast to it too. */
    public S setPrecision(DType dtype) {
        var _ = Policy.standard().withPrecision(dtype);
        return with(precision(), dtype.name().toLowerCase(Locale.ROOT));
    }

    /** Holds the weights in one of the four constant formats. For any other, use a policy. */
    public S setWeights(ScaledFormat format) {
        return with(weights(), ScaledFormat.parse(format.toString()).name());
    }

    /** Runs the model under a policy, with its precision unless {@link #setPrecision} names one. */
    public S setPolicy(Policy chosen) {
        return with(policy(), chosen.toText());
    }

    /** Sets how many rows go to the model at once. */
    public S setBatchSize(int rows) {
        return with(batchSize(), rows);
    }

    final String required(Param<String> parameter) {
        if (!isDefined(parameter)) {
            throw refusal("%s is not set; call its setter".formatted(parameter.name()));
        }
        return getOrDefault(parameter);
    }

    private String optional(Param<String> parameter) {
        return isDefined(parameter) ? getOrDefault(parameter) : "";
    }

    final IllegalArgumentException refusal(String reason) {
        return new IllegalArgumentException(getClass().getSimpleName() + ": " + reason);
    }

    final void requireText(DataType input) {
        if (!(input instanceof StringType)) {
            throw refusal("the column '%s' holds %s; cast it to string"
                    .formatted(required(inputCol()), input.simpleString()));
        }
    }

    static StructField column(String name, DataType type) {
        return DataTypes.createStructField(name, type, true);
    }

    @Override
    public StructType transformSchema(StructType schema) {
        if (!List.of(schema.fieldNames()).contains(required(inputCol()))) {
            throw refusal("there is no column '%s'; pass one of %s to setInputCol"
                    .formatted(required(inputCol()), List.of(schema.fieldNames())));
        }
        StructType result = schema;
        for (StructField column : added(schema.apply(required(inputCol())).dataType())) {
            if (Stream.of(result.fieldNames()).anyMatch(column.name()::equalsIgnoreCase)) {
                throw refusal("there is a column '%s' already; give the new one another name".formatted(column.name()));
            }
            result = result.add(column);
        }
        return result;
    }

    @Override
    public Dataset<Row> transform(Dataset<?> data) {
        StructType schema = transformSchema(data.schema());
        int rows = (Integer) getOrDefault(batchSize());
        if (rows < 1) {
            throw refusal("the batch size is %d; set 1 or more".formatted(rows));
        }
        ModelSource source = new ModelSource(
                kind(), required(model()), optional(precision()), optional(weights()), optional(policy()));
        return data.toDF()
                .mapPartitions(
                        new Scoring(
                                source,
                                loader(),
                                schema.fieldIndex(required(inputCol())),
                                schema.size() - data.schema().size(),
                                rows),
                        Encoders.row(schema));
    }

    @Override
    public S copy(ParamMap extra) {
        return this.<S>defaultCopy(extra);
    }

    static <S> MLReader<S> reader() {
        return new DefaultParamsReader<>() {
            @Override
            public S load(String path) {
                Object version = DefaultParamsReader.loadMetadata(path, sparkSession(), "")
                        .getParamValue("formatVersion")
                        .values();
                if (!VERSION.equals(version)) {
                    throw new IllegalArgumentException(
                            "%s has a stage of format %s, and this Mezzo reads format %s; use a newer Mezzo"
                                    .formatted(path, version, VERSION));
                }
                return super.load(path);
            }
        };
    }
}
