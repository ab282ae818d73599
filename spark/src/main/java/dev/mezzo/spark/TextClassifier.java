package dev.mezzo.spark;

import dev.mezzo.models.Classifier;
import dev.mezzo.spark.internal.ModelSource;
import dev.mezzo.spark.internal.Scorer;
import java.io.IOException;
import java.io.Serial;
import java.util.List;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.ml.util.MLReader;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.util.LongAccumulator;

/** Adds a {@link Classifier}'s likeliest label for each text, and its probability. */
public final class TextClassifier extends ModelStage<TextClassifier> {
    @Serial
    private static final long serialVersionUID = 1;

    /** Makes a stage that reads the column "text" and adds "prediction". */
    public TextClassifier() {
        this(Identifiable.randomUID("TextClassifier"));
    }

    /** Makes a stage with this id, as Spark does when it loads or copies one. */
    public TextClassifier(String uid) {
        super(uid, "text", "prediction", 1024);
        setDefault(probabilityCol(), "probability");
    }

    /** Returns the reader that Spark loads a saved stage with. */
    public static MLReader<TextClassifier> read() {
        return reader();
    }

    /** Loads a stage that {@code save} wrote. */
    public static TextClassifier load(String path) {
        return read().load(path);
    }

    /** Returns the parameter of {@link #setProbabilityCol}. */
    public Param<String> probabilityCol() {
        return text("probabilityCol", "the column for the probability of the label");
    }

    /** Names the column for the label's probability, which is "probability" by default. An empty name leaves it out. */
    public TextClassifier setProbabilityCol(String column) {
        return with(probabilityCol(), column);
    }

    /** Returns the name of the column for the label's probability. */
    public String getProbabilityCol() {
        return required(probabilityCol());
    }

    /** Returns how many texts were too long for the model and were cut, in the tasks that have finished so far. */
    public long truncated() {
        return truncatedTexts().sum();
    }

    @Override
    List<StructField> added(DataType input) {
        requireText(input);
        return List.of(column(getOutputCol(), DataTypes.StringType), column(getProbabilityCol(), DataTypes.DoubleType));
    }

    @Override
    Scorer<?> scorer() {
        return new LabelScorer(truncatedTexts());
    }

    private record LabelScorer(LongAccumulator truncated) implements Scorer<Classifier> {
        @Override
        public Classifier load(ModelSource source) throws IOException {
            return Classifier.load(source.find(), source.options());
        }

        @Override
        public List<List<Object>> score(Classifier model, List<Object> values) {
            List<String> texts = values.stream().map(String.class::cast).toList();
            long earlier = model.truncated();
            List<Classifier.Prediction> predictions = model.predict(texts);
            // The model's own count includes the texts of other tasks.
            truncated.add(
                    model.truncated() == earlier
                            ? 0
                            : model.tokenizer()
                                    .encodeBatch(texts, model.maxLength())
                                    .truncated());
            return predictions.stream()
                    .map(prediction -> List.<Object>of(prediction.label(), prediction.probability()))
                    .toList();
        }

        @Override
        public void free(Classifier model) {
            model.free();
        }
    }
}
