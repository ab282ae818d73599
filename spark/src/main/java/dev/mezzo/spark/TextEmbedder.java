package dev.mezzo.spark;

import dev.mezzo.models.Embedder;
import dev.mezzo.spark.internal.Scorer;
import dev.mezzo.spark.internal.Scoring;
import java.io.Serial;
import java.util.List;
import java.util.stream.Stream;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.ml.util.MLReader;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructField;

/** Adds an {@link Embedder}'s vector for each text. */
public final class TextEmbedder extends ModelStage<TextEmbedder> {
    @Serial
    private static final long serialVersionUID = 1;

    /** Makes a stage that reads the column "text" and adds "embedding". */
    public TextEmbedder() {
        this(Identifiable.randomUID("TextEmbedder"));
    }

    /** Makes a stage with this id, as Spark does when it loads or copies one. */
    public TextEmbedder(String uid) {
        super(uid, "text", "embedding", 1024);
    }

    /** Returns what Spark loads a saved stage with. */
    public static MLReader<TextEmbedder> read() {
        return reader();
    }

    /** Returns the parameter of {@link #setPrompt}. */
    public Param<String> prompt() {
        return text("prompt", "what goes before each text");
    }

    /** Puts a prompt such as "query: " before each text, in place of the model's own. */
    public TextEmbedder setPrompt(String text) {
        return with(prompt(), text);
    }

    @Override
    List<StructField> added(DataType input) {
        requireText(input);
        return List.of(column(required(outputCol()), SQLDataTypes.VectorType()));
    }

    @Override
    String kind() {
        return super.kind() + get(prompt());
    }

    @Override
    Scoring.Loader loader() {
        String prompt = isDefined(prompt()) ? getOrDefault(prompt()) : null;
        return source -> {
            Embedder embedder = source.pretrained(Embedder::load, Embedder::load, Embedder::load);
            return new Scorer(embedder, values -> {
                List<String> texts = values.stream().map(String.class::cast).toList();
                return Stream.of(prompt == null ? embedder.embed(texts) : embedder.embed(texts, prompt))
                        .map(row -> List.<Object>of(Scorer.vector(row)))
                        .toList();
            });
        };
    }
}
