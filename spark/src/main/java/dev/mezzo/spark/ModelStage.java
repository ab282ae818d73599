package dev.mezzo.spark;

import dev.mezzo.amp.Policy;
import dev.mezzo.core.DType;
import dev.mezzo.models.LoadOptions;
import dev.mezzo.spark.internal.BatchedColumns;
import dev.mezzo.spark.internal.ModelSource;
import dev.mezzo.spark.internal.Scorer;
import dev.mezzo.tensor.ScaledFormat;
import java.io.Serial;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.function.BiPredicate;
import org.apache.spark.ml.Transformer;
import org.apache.spark.ml.param.IntParam;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.param.ParamValidators;
import org.apache.spark.ml.util.DefaultParamsReader;
import org.apache.spark.ml.util.DefaultParamsWritable;
import org.apache.spark.ml.util.MLReader;
import org.apache.spark.ml.util.SchemaUtils;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.util.QuotingUtils;
import org.apache.spark.sql.internal.SQLConf;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StringType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.util.LongAccumulator;
import org.jspecify.annotations.Nullable;

/**
 * A stage of a pipeline that adds a model's results to each row, and leaves the other columns as they are. A null gives null.
 * An executor loads the model once for all its tasks. Saving a stage stores its settings, and not the model's files.
 *
 * @param <S> the stage's own class, which its setters return
 */
public abstract sealed class ModelStage<S extends ModelStage<S>> extends Transformer implements DefaultParamsWritable
        permits TextEmbedder, TextClassifier, ModelTransformer {
    @Serial
    private static final long serialVersionUID = 1;

    private static final String VERSION = "1";

    private final String uid;
    private transient @Nullable LongAccumulator truncated;

    @SuppressWarnings("this-escape") // Only final classes extend this, and they have no fields.
    ModelStage(String uid, String input, String output, int batchSize) {
        this.uid = uid;
        setDefault(formatVersion(), VERSION);
        setDefault(inputCol(), input);
        setDefault(outputCol(), output);
        setDefault(batchSize(), batchSize);
    }

    /** Returns the columns that this adds to a table with such an input column. */
    abstract List<StructField> added(DataType input);

    abstract Scorer<?> scorer();

    /** Returns the name of the class that loads the model. Stages share a model if this and their settings agree. */
    String loader() {
        return getClass().getName();
    }

    @Override
    public String uid() {
        return uid;
    }

    /** Spark compares parameters by their stage and name, so each call may return a new one. */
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
        return text("precision", "f32, bf16, f16 or i8");
    }

    /** Returns the parameter of {@link #setWeights}. */
    public Param<String> weights() {
        return text("weights", "int8, int4, e4m3, mxfp8 or mxfp4");
    }

    /** Returns the parameter of {@link #setPolicy}. */
    public Param<String> policy() {
        return text("policy", "the text of a policy");
    }

    /** Returns the parameter of {@link #setBatchSize}. */
    public IntParam batchSize() {
        return new IntParam(uid, "batchSize", "how many rows go to the model at once", ParamValidators.gtEq(1));
    }

    /** Returns the name of the column to read. */
    public String getInputCol() {
        return required(inputCol());
    }

    /** Returns the name of the column to add. */
    public String getOutputCol() {
        return required(outputCol());
    }

    /** Names the column to read, which may be a field of a struct, as in "doc.text". */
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
        var _ = LoadOptions.DEFAULT.withPrecision(dtype);
        return with(precision(), dtype.name().toLowerCase(Locale.ROOT));
    }

    /** Holds the weights in one of {@code ScaledFormat}'s constants. For any other format, use a policy. */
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

    final @Nullable String optional(Param<String> parameter) {
        return isDefined(parameter) ? getOrDefault(parameter) : null;
    }

    final ModelSource source() {
        return new ModelSource(
                loader(), required(model()), optional(precision()), optional(weights()), optional(policy()));
    }

    /** Returns the accumulator that counts truncated texts. The stage's copies share it. */
    final synchronized LongAccumulator truncatedTexts() {
        if (truncated == null) {
            truncated = new LongAccumulator();
        }
        return truncated;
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

    /** Returns the input column as Spark must be given it. The name of a column that has a dot needs no backticks. */
    private String inputIn(StructType schema) {
        String name = getInputCol();
        return List.of(schema.fieldNames()).contains(name) ? QuotingUtils.quoteIdentifier(name) : name;
    }

    private List<StructField> addedTo(StructType schema) {
        DataType input;
        try {
            input = SchemaUtils.getSchemaFieldType(schema, inputIn(schema));
        } catch (IllegalArgumentException _) {
            throw refusal("there is no column '%s'; pass one of %s to setInputCol"
                    .formatted(getInputCol(), List.of(schema.fieldNames())));
        }
        List<StructField> added = added(input);
        BiPredicate<String, String> same =
                SQLConf.get().caseSensitiveAnalysis() ? String::equals : String::equalsIgnoreCase;
        List<String> names = new ArrayList<>(List.of(schema.fieldNames()));
        for (StructField column : added) {
            if (!column.name().isEmpty() && names.stream().anyMatch(name -> same.test(name, column.name()))) {
                throw refusal("there is a column '%s' already; give the new one another name".formatted(column.name()));
            }
            names.add(column.name());
        }
        return added;
    }

    @Override
    public StructType transformSchema(StructType schema) {
        StructType result = schema;
        for (StructField column : addedTo(schema)) {
            result = column.name().isEmpty() ? result : result.add(column);
        }
        return result;
    }

    @Override
    public Dataset<Row> transform(Dataset<?> data) {
        List<StructField> added = addedTo(data.schema());
        ModelSource source = source();
        // So that a bad setting fails here, and not in a task.
        var _ = source.options();
        synchronized (truncatedTexts()) {
            if (!truncatedTexts().isRegistered()) {
                data.sparkSession().sparkContext().register(truncatedTexts(), uid + ": truncated texts");
            }
        }
        return BatchedColumns.add(
                data, data.col(inputIn(data.schema())), added, source, scorer(), (Integer) getOrDefault(batchSize()));
    }

    @Override
    public S copy(ParamMap extra) {
        S copy = this.<S>defaultCopy(extra);
        ((ModelStage<S>) copy).truncated = truncatedTexts();
        return copy;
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
