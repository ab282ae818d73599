package dev.mezzo.spark;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.TreeMap;
import java.util.spi.ToolProvider;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.api.java.function.Function0;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.io.TempDir;

/** Two executor processes on loopback, for the length of a test class. */
abstract class Cluster {
    static final Path MODELS =
            Path.of("../models/src/test/resources/transformers").toAbsolutePath();
    static SparkSession session;
    static JavaSparkContext spark;

    @AfterAll
    static void stop() {
        session.stop();
    }

    @BeforeAll
    static void start(@TempDir Path archives) {
        Path home = Path.of(System.getenv("SPARK_HOME"));
        Properties defaults = new Properties();
        try (var reader = Files.newBufferedReader(home.resolve("conf/spark-defaults.conf"))) {
            defaults.load(reader);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        SparkConf conf = new SparkConf().setAppName("tests");
        defaults.stringPropertyNames().forEach(name -> conf.set(name, defaults.getProperty(name)));
        String own = Stream.of(System.getProperty("java.class.path").split(File.pathSeparator, -1))
                .filter(entry -> !Files.exists(
                        home.resolve("jars").resolve(Path.of(entry).getFileName())))
                .collect(Collectors.joining(File.pathSeparator));
        session = SparkSession.builder()
                .config(conf)
                .config("spark.executor.extraClassPath", own)
                .config("spark.executor.extraJavaOptions", "-XX:+UseSerialGC -XX:TieredStopAtLevel=1")
                // The stricter of the two serializers.
                .config("spark.serializer", "org.apache.spark.serializer.KryoSerializer")
                .config("spark.archives", archive("bert", archives) + "," + archive("bert-classifier", archives))
                // The stages build plans by hand.
                .config("spark.sql.planChangeValidation", true)
                .config("spark.sql.warehouse.dir", home.resolve("warehouse").toString())
                .getOrCreate();
        spark = JavaSparkContext.fromSparkContext(session.sparkContext());
    }

    /** Packs a model, and returns what --archives takes for it. */
    private static String archive(String model, Path folder) {
        Path zip = folder.resolve(model + ".zip");
        ToolProvider.findFirst("jar")
                .orElseThrow()
                .run(
                        System.out,
                        System.err,
                        "-cMf",
                        zip.toString(),
                        "-C",
                        MODELS.resolve(model).toString(),
                        ".");
        return zip + "#" + model;
    }

    /** Returns a figure from each executor, by its process id. It waits for one that is starting again. */
    static Map<Long, Long> ask(Function0<Long> figure) {
        Map<Long, Long> answers = new TreeMap<>();
        for (int attempt = 0; answers.size() < 2; attempt++) {
            assertThat(attempt).as("attempts to reach both executors").isLessThan(1000);
            spark.parallelize(List.of(0, 1), 2)
                    .map(_ -> {
                        Thread.sleep(50);
                        return new long[] {ProcessHandle.current().pid(), figure.call()};
                    })
                    .collect()
                    .forEach(answer -> answers.put(answer[0], answer[1]));
        }
        return answers;
    }
}
