package dev.mezzo.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.within;

import dev.mezzo.amp.Autocast;
import dev.mezzo.amp.Policy;
import dev.mezzo.core.DType;
import dev.mezzo.io.Safetensors;
import dev.mezzo.kernels.Threads;
import dev.mezzo.models.Classifier;
import dev.mezzo.models.Embedder;
import dev.mezzo.nn.Dropout;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Linear;
import dev.mezzo.nn.Sequential;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.IntStream;
import org.apache.spark.ml.Pipeline;
import org.apache.spark.ml.PipelineModel;
import org.apache.spark.ml.PipelineStage;
import org.apache.spark.ml.Transformer;
import org.apache.spark.ml.classification.DecisionTreeClassifier;
import org.apache.spark.ml.feature.StringIndexer;
import org.apache.spark.ml.feature.VectorAssembler;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.streaming.Trigger;
import org.apache.spark.sql.types.Metadata;
import org.apache.spark.sql.types.MetadataBuilder;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

public class StagesTest extends Cluster {

    private static final List<String> TEXTS = List.of(
            "a tensor", "the loss is scaled in half precision", "", "each layer has a name", "threads share one model");

    /** Multiplies an array by its source, and counts how often its executor has loaded each source. */
    public static final class Doubling implements ColumnModel<Layer, List<Double>> {
        static final Map<String, Long> LOADS = new ConcurrentHashMap<>();

        @Override
        public Layer load(String source) {
            LOADS.merge(source, 1L, Long::sum);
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
                .setModel("4")
                .setPrecision(DType.BF16)
                .setWeights(ScaledFormat.MXFP8)
                .save(saved);
        Dataset<Row> data = session.range(0, 40, 1, 8).selectExpr("array(cast(id as double), 257d) as features");

        List<Row> rows = ModelTransformer.read().load(saved).transform(data).collectAsList();

        // In bf16, 257 is 256.
        assertThat(rows)
                .map(row -> row.<Vector>getAs("output"))
                .isEqualTo(IntStream.range(0, 40)
                        .mapToObj(i -> Vectors.dense(4.0 * i, 1024))
                        .toList());
        assertThat(ask(() -> Doubling.LOADS.getOrDefault("4", 0L)).values()).containsExactly(1L, 1L);
        assertThat(ask(() -> (long) Threads.count()).values()).containsExactly(1L, 1L);
    }

    private static TextEmbedder embedder() {
        return new TextEmbedder().setModel(MODELS.resolve("bert").toString());
    }

    private static TextClassifier classifier() {
        return new TextClassifier().setModel(MODELS.resolve("bert-classifier").toString());
    }

    @Test
    void aTreeAfterAnEmbedderStillSplitsOnTheCategory() {
        // Sorted by their indices, the colours' labels are 0, 1, 0, which no one threshold separates.
        Dataset<Row> data = session.range(0, 30, 1, 2)
                .selectExpr(
                        "'a tensor' as text",
                        "element_at(array('a', 'b', 'c'), int(id % 3) + 1) as colour",
                        "double(id % 3 = 1) as label");
        PipelineModel model = new Pipeline()
                .setStages(new PipelineStage[] {
                    new StringIndexer().setInputCol("colour").setOutputCol("index"),
                    embedder(),
                    new VectorAssembler()
                            .setInputCols(new String[] {"index", "embedding"})
                            .setOutputCol("features")
                            .setHandleInvalid("keep"),
                    new DecisionTreeClassifier().setMaxDepth(1)
                })
                .fit(data);

        assertThat(model.transform(data).collectAsList())
                .hasSize(30)
                .allSatisfy(row -> assertThat(row.<Double>getAs("prediction")).isEqualTo(row.<Double>getAs("label")));
    }

    @Test
    void otherColumnsKeepTheirValuesTypesAndMetadata() {
        Metadata note = new MetadataBuilder().putString("comment", "kept").build();
        String[] probes = {
            "string(day)",
            "string(time)",
            "hex(broken)",
            "string(nested)",
            "string(amount)",
            "string(span)",
            "string(json)",
            "nothing",
            "`a.b`"
        };
        Dataset<Row> data = session.range(0, 5, 1, 2)
                .selectExpr(
                        "id",
                        "repeat('a ', int(id)) as text",
                        "date_add(date'1582-10-10', int(id)) as day",
                        "timestamp'1582-10-10 01:02:03.000004' as time",
                        "string(unhex('FFFE41')) as broken",
                        "named_struct('days', array(date'1582-10-10', null), 'map', map(id, 'x')) as nested",
                        "cast(id / 3 as decimal(38, 18)) as amount",
                        "interval '1-2' year to month as span",
                        "parse_json(string(id)) as json",
                        "null as nothing",
                        "id as `a.b`",
                        "1 as twice",
                        "2 as twice")
                .withMetadata("id", note);

        for (ModelStage<?> stage : List.of(embedder().setBatchSize(2), classifier())) {
            Dataset<Row> result = stage.transform(data);
            assertThat(result.schema()).isEqualTo(stage.transformSchema(data.schema()));
            assertThat(result.schema().fields()).startsWith(data.schema().fields());
            assertThat(result.selectExpr(probes).collectAsList())
                    .isEqualTo(data.selectExpr(probes).collectAsList());
        }
    }

    @Test
    void theInputsColumnsStillNameThoseOfTheResult() {
        Dataset<Row> data = session.range(0, 4, 1, 2)
                .selectExpr("id", "repeat('a ', int(id)) as text")
                .as("docs");
        Dataset<Row> result = classifier().transform(embedder().transform(data));
        List<Row> ids = data.select("id").collectAsList();

        assertThat(result.select(data.col("id")).collectAsList()).isEqualTo(ids);
        assertThat(result.select("docs.id").collectAsList()).isEqualTo(ids);
        assertThat(result.where(data.col("id").gt(1)).count()).isEqualTo(2);
        assertThat(result.union(result).count()).isEqualTo(8);
        assertThat(data.join(result, "id").select("id").sort("id").collectAsList())
                .isEqualTo(ids);
        assertThat(result.as("a")
                        .join(result.as("b"), functions.expr("a.id < b.id"))
                        .count())
                .isEqualTo(6);
    }

    @Test
    void aStageFollowsAnyQueryAndReadsItFromTheCache() {
        Dataset<Row> counts = session.sql(
                        "with t as (select id % 2 as key from range(6)) select key, count(*) as n, 'a' as text from t where key <= (select max(key) from t) group by key")
                .cache();
        Dataset<Row> result = embedder()
                .transform(classifier()
                        .transform(counts)
                        .withColumn("twice", counts.col("n").multiply(2)));

        assertThat(result.select(counts.col("key"), result.col("twice")).collectAsList())
                .containsExactlyInAnyOrder(RowFactory.create(0L, 6L), RowFactory.create(1L, 6L));
        assertThat(result.queryExecution().withCachedData().toString()).contains("InMemoryRelation");
        counts.unpersist();
    }

    @Test
    void anInputIsFoundAsSparkFindsIt() {
        List<Row> expected = embedder().transform(texts()).select("embedding").collectAsList();
        Dataset<Row> nested = texts().selectExpr("struct(text) as doc");

        assertThat(List.of(
                        embedder().transform(texts().toDF("Text")),
                        embedder().setInputCol("doc.text").transform(nested),
                        embedder().setInputCol("Doc.`Text`").transform(nested),
                        embedder().setInputCol("`a.b`").transform(texts().toDF("a.b")),
                        embedder().setInputCol("a.b").transform(texts().toDF("a.b")),
                        embedder().transform(texts().selectExpr("text collate UTF8_LCASE as text"))))
                .allSatisfy(result ->
                        assertThat(result.select("embedding").collectAsList()).isEqualTo(expected));
        assertThatIllegalArgumentException()
                .isThrownBy(() -> embedder().setOutputCol("TEXT").transform(texts()))
                .withMessageContaining("'TEXT' already");
    }

    @Test
    void aStreamOfFilesKeepsEachRowsFileName(@TempDir Path folder) throws Exception {
        Path files = Files.createDirectory(folder.resolve("files"));
        for (String name : List.of("a", "b", "c", "d", "e")) {
            Files.writeString(files.resolve(name), name);
        }
        classifier()
                .setInputCol("value")
                .transform(embedder()
                        .setInputCol("value")
                        .transform(session.readStream().text(files.toString())))
                .selectExpr("value", "right(input_file_name(), 1)", "prediction")
                .writeStream()
                .format("memory")
                .queryName("labelled")
                .option("checkpointLocation", folder.resolve("state").toString())
                .trigger(Trigger.AvailableNow())
                .start()
                .awaitTermination();

        Classifier alone = Classifier.load(MODELS.resolve("bert-classifier"));
        assertThat(session.table("labelled").collectAsList())
                .hasSize(5)
                .allSatisfy(row -> assertThat(row)
                        .isEqualTo(RowFactory.create(
                                row.get(0),
                                row.get(0),
                                alone.predict(row.getString(0)).label())));
    }

    @Test
    void textsThatAreCutAreCounted() {
        Dataset<Row> data = session.range(0, 12, 1, 4).selectExpr("repeat('a ', if(id % 4 = 0, 1000, 2)) as text");
        TextEmbedder embedder = embedder();
        TextEmbedder prompted = embedder().setPrompt("a ".repeat(1000)).setOutputCol("prompted");
        TextClassifier classifier = classifier().setBatchSize(2);

        PipelineModel model = new Pipeline()
                .setStages(new PipelineStage[] {embedder, prompted, classifier})
                .fit(data);
        assertThat(model.copy(ParamMap.empty()).transform(data).collectAsList()).hasSize(12);
        assertThat(List.of(embedder.truncated(), prompted.truncated(), classifier.truncated()))
                .containsExactly(3L, 12L, 3L);
    }

    @Test
    void theStagesThatTheLastReleaseSavedStillRun() throws IOException {
        String release = Path.of("src/test/resources/releases/0.2.0").toAbsolutePath() + "/";
        // The saved stages name their models as the archives that the cluster ships.
        Dataset<Row> text =
                session.createDataset(List.of(TEXTS.get(1)), Encoders.STRING()).toDF("text");
        Policy narrow = Policy.standard().withPrecision(DType.BF16).withWeights(ScaledFormat.INT8, "encoder");

        Row embedded = TextEmbedder.load(release + "embedder")
                .transform(text.toDF("body"))
                .first();
        assertThat(floats(embedded.getAs("vector")))
                .isEqualTo(Embedder.load(MODELS.resolve("bert"), narrow).embed("a " + TEXTS.get(1)));

        Tensor probabilities =
                Safetensors.load(MODELS.resolve("bert-classifier.safetensors")).get("probabilities");
        for (Transformer saved :
                List.of(TextClassifier.load(release + "classifier"), PipelineModel.load(release + "pipeline"))) {
            assertThat(saved.transform(text).first().<Double>getAs("confidence"))
                    .isCloseTo(probabilities.select(0, 1).max().item(), within(2e-6));
        }

        Row doubled = ModelTransformer.load(release + "transformer")
                .transform(session.sql("select array(3d, 257d) as features"))
                .first();
        // Its weights are in mxfp4, so 3 is rounded to one step of 256 / 127, and the result to bf16.
        assertThat(doubled.<Vector>getAs("output")).isEqualTo(Vectors.dense(4.03125, 512));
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
