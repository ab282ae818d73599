package dev.mezzo.spark;

import dev.mezzo.models.Embedder;
import dev.mezzo.spark.internal.ModelSource;
import dev.mezzo.spark.internal.Scorer;
import java.io.IOException;
import java.io.Serial;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.ml.attribute.AttributeGroup;
import org.apache.spark.ml.linalg.DenseVector;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.ml.util.MLReader;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.Metadata;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.util.LongAccumulator;
import org.jspecify.annotations.Nullable;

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

    /** Returns the reader that Spark loads a saved stage with. */
    public static MLReader<TextEmbedder> read() {
        return reader();
    }

    /** Loads a stage that {@code save} wrote. */
    public static TextEmbedder load(String path) {
        return read().load(path);
    }

    /** Returns the parameter of {@link #setPrompt}. */
    public Param<String> prompt() {
        return text("prompt", "what goes before each text");
    }

    /** Puts a prompt such as "query: " before each text, in place of the model's own. */
    public TextEmbedder setPrompt(String text) {
        return with(prompt(), text);
    }

    /** Returns how many texts were too long for the model and were cut, in the tasks that have finished so far. */
    public long truncated() {
        return truncatedTexts().sum();
    }

    /** The vector's size goes into the column's metadata, where stages such as {@code VectorAssembler} look for it. */
    @Override
    List<StructField> added(DataType input) {
        requireText(input);
        try {
            Metadata size = isDefined(model())
                    ? new AttributeGroup("embedding", Embedder.widthIn(source().find())).toMetadata()
                    : Metadata.empty();
            return List.of(new StructField(getOutputCol(), SQLDataTypes.VectorType(), true, size));
        } catch (IOException _) {
            // The model may be on the executors alone. If they cannot read it either, they report why.
            return List.of(column(getOutputCol(), SQLDataTypes.VectorType()));
        }
    }

    @Override
    Scorer<?> scorer() {
        return new EmbeddingScorer(optional(prompt()), truncatedTexts());
    }

    private record EmbeddingScorer(@Nullable String prompt, LongAccumulator truncated) implements Scorer<Embedder> {
        @Override
        public Embedder load(ModelSource source) throws IOException {
            return Embedder.load(source.find(), source.options());
        }

        @Override
        public List<List<Object>> score(Embedder model, List<Object> values) {
            List<String> texts = values.stream().map(String.class::cast).toList();
            String before = prompt == null ? model.defaultPrompt() : prompt;
            long earlier = model.truncated();
            float[][] vectors = model.embed(texts, before);
            // The model's own count includes the texts of other tasks.
            truncated.add(model.truncated() == earlier ? 0 : model.countTruncated(texts, before));
            return Stream.of(vectors)
                    .map(row -> List.<Object>of(new DenseVector(IntStream.range(0, row.length)
                            .mapToDouble(i -> row[i])
                            .toArray())))
                    .toList();
        }

        @Override
        public void free(Embedder model) {
            model.free();
        }
    }
}
