package dev.mezzo.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.within;

import dev.mezzo.amp.Autocast;
import dev.mezzo.amp.Policy;
import dev.mezzo.core.DType;
import dev.mezzo.io.Safetensors;
import dev.mezzo.kernels.Threads;
import dev.mezzo.models.Embedder;
import dev.mezzo.nn.Dropout;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Linear;
import dev.mezzo.nn.Sequential;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import org.apache.spark.ml.Pipeline;
import org.apache.spark.ml.PipelineModel;
import org.apache.spark.ml.PipelineStage;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

public class StagesTest extends Cluster {
    private static final Path MODELS =
            Path.of("../models/src/test/resources/transformers").toAbsolutePath();
    private static final List<String> TEXTS = List.of(
            "a tensor", "the loss is scaled in half precision", "", "each layer has a name", "threads share one model");

    /** Doubles an array, and counts how often its executor has loaded it. */
    public static final class Doubling implements ColumnModel<Layer, List<Double>> {
        static final AtomicLong LOADS = new AtomicLong();

        @Override
        public Layer load(String source) {
            LOADS.incrementAndGet();
            return new Sequential(
                    new Dropout(0.5, Generator.seeded(0)),
                    new Linear(Tensor.eye(2, DType.F32).mul(Double.parseDouble(source)), null));
        }

        @Override
        public Tensor apply(Layer model, List<List<Double>> values) {
            return model.forward(Tensor.of(
                            values.stream()
                                    .flatMap(List::stream)
                                    .mapToDouble(x -> x)
                                    .toArray(),
                            values.size(),
                            2)
                    .to(DType.F32));
        }
    }

    private static Dataset<Row> texts() {
        List<String> withNull = new ArrayList<>(TEXTS);
        withNull.add(1, null);
        return session.createDataset(withNull, Encoders.STRING()).toDF("text");
    }

    private static float[] floats(Vector vector) {
        return Tensor.of(vector.toArray()).toFloatArray();
    }

    @Test
    void aSavedPipelineGivesTheResultsOfTransformersAndNullForNull(@TempDir Path folder) throws IOException {
        Policy narrow = Policy.standard().withPrecision(DType.BF16).withWeights(ScaledFormat.INT8, "encoder");
        Pipeline pipeline = new Pipeline().setStages(new PipelineStage[] {
            new TextEmbedder().setModel(MODELS.resolve("bert").toString()).setBatchSize(2),
            new TextClassifier().setModel(MODELS.resolve("bert-classifier").toString()),
            new TextEmbedder()
                    .setModel(MODELS.resolve("bert").toString())
                    .setPolicy(narrow)
                    .setBatchSize(1)
                    .setOutputCol("narrow")
        });
        String saved = folder.resolve("pipeline").toString();
        pipeline.fit(texts()).save(saved);

        List<Row> rows =
                new ArrayList<>(PipelineModel.load(saved).transform(texts()).collectAsList());

        assertThat(rows.remove(1)).isEqualTo(RowFactory.create(new Object[5]));
        Tensor vectors = Safetensors.load(MODELS.resolve("bert.safetensors")).get("vectors");
        Tensor probabilities =
                Safetensors.load(MODELS.resolve("bert-classifier.safetensors")).get("probabilities");
        Embedder alone = Embedder.load(MODELS.resolve("bert"), narrow);
        assertThat(rows).map(row -> row.getString(0)).isEqualTo(TEXTS);
        for (int i = 0; i < rows.size(); i++) {
            Row row = rows.get(i);
            assertThat(floats(row.getAs("embedding")))
                    .containsExactly(vectors.select(0, i).toFloatArray(), within(2e-6f));
            assertThat(row.<String>getAs("prediction"))
                    .isEqualTo(List.of("memory", "other", "speed")
                            .get((int) probabilities.select(0, i).argmax(0).item()));
            assertThat(row.<Double>getAs("probability"))
                    .isCloseTo(probabilities.select(0, i).max().item(), within(2e-6));
            try (var _ = Autocast.to(narrow)) {
                assertThat(floats(row.getAs("narrow"))).isEqualTo(alone.embed(TEXTS.get(i)));
            }
        }
    }

    @Test
    void aUsersModelIsLoadedOnceOnEachExecutorAndKeepsToItsCore(@TempDir Path folder) throws IOException {
        String saved = folder.resolve("stage").toString();
        new ModelTransformer()
                .setImplementation(Doubling.class)
                .setModel("2")
                .setPrecision(DType.BF16)
                .setWeights(ScaledFormat.MXFP4)
                .save(saved);
        Dataset<Row> data = session.range(0, 40, 1, 8).selectExpr("array(cast(id as double), 257d) as features");

        List<Row> rows = ModelTransformer.read().load(saved).transform(data).collectAsList();

        // In bf16, 257 is 256.
        assertThat(rows)
                .map(row -> row.<Vector>getAs("output"))
                .isEqualTo(IntStream.range(0, 40)
                        .mapToObj(i -> Vectors.dense(2.0 * i, 512))
                        .toList());
        assertThat(ask(() -> Doubling.LOADS.get()).values()).containsExactly(1L, 1L);
        assertThat(ask(() -> (long) Threads.count()).values()).containsExactly(1L, 1L);
    }

    @Test
    void misuseIsRefusedOnTheDriver(@TempDir Path folder) throws IOException {
        TextEmbedder stage = new TextEmbedder().setModel("any");
        String saved = folder.resolve("stage").toString();
        assertThatIllegalArgumentException()
                .isThrownBy(() -> new TextEmbedder().transform(texts()))
                .withMessageContaining("model is not set");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> stage.transform(texts().toDF("body")))
                .withMessageContaining("[body]");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> stage.transform(session.range(1).toDF("text")))
                .withMessageContaining("cast it to string");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> stage.transform(stage.transform(texts())))
                .withMessageContaining("'embedding' already");
        stage.with(stage.formatVersion(), "2").save(saved);
        assertThatIllegalArgumentException()
                .isThrownBy(() -> TextEmbedder.read().load(saved))
                .withMessageContaining("newer Mezzo");
    }
}
