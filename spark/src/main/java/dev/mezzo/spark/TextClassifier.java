package dev.mezzo.spark;

import dev.mezzo.models.Classifier;
import dev.mezzo.spark.internal.Scorer;
import dev.mezzo.spark.internal.Scoring;
import java.io.Serial;
import java.util.List;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.ml.util.MLReader;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructField;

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

    /** Returns what Spark loads a saved stage with. */
    public static MLReader<TextClassifier> read() {
        return reader();
    }

    /** Returns the parameter of {@link #setProbabilityCol}. */
    public Param<String> probabilityCol() {
        return text("probabilityCol", "the column for the probability of the label");
    }

    /** Names the column for the label's probability, which is "probability" by default. */
    public TextClassifier setProbabilityCol(String column) {
        return with(probabilityCol(), column);
    }

    @Override
    List<StructField> added(DataType input) {
        requireText(input);
        return List.of(
                column(required(outputCol()), DataTypes.StringType),
                column(required(probabilityCol()), DataTypes.DoubleType));
    }

    @Override
    Scoring.Loader loader() {
        return source -> {
            Classifier classifier = source.pretrained(Classifier::load, Classifier::load, Classifier::load);
            return new Scorer(
                    classifier,
                    values -> classifier
                            .predict(values.stream().map(String.class::cast).toList())
                            .stream()
                            .map(prediction -> List.<Object>of(prediction.label(), prediction.probability()))
                            .toList());
        };
    }
}
