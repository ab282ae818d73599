package dev.mezzo.spark.examples;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.Threads;
import dev.mezzo.models.examples.gpt.Gpt;
import dev.mezzo.models.examples.gpt.Trainer;
import dev.mezzo.models.examples.gpt.Vocabulary;
import dev.mezzo.nn.AdamW;
import dev.mezzo.nn.Optimizer;
import dev.mezzo.spark.DataParallel;
import dev.mezzo.spark.DataParallelOptions;
import dev.mezzo.spark.Learner;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.charset.CharacterCodingException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.text.Normalizer;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.broadcast.Broadcast;

/** Trains the GPT of {@code mezzo train} on the first 90% of a text, and measures it on the rest. */
public final class CharacterGpt {
    private static final int CONTEXT = 64;
    private static final int BATCH = 16;
    private static final double LEARNING_RATE = 3e-3;

    /** A window starts at every so many characters. */
    private static final int STRIDE = 16;

    private static final int PARTITIONS = 2;

    /** An example is a window of tokens, each but the last of which predicts the next. */
    private record NextCharacter(int vocabulary) implements Learner<Gpt, int[]> {
        @Override
        public Gpt model(Generator random) {
            return new Gpt(new Gpt.Size(vocabulary, CONTEXT, 128, 4, 2), random);
        }

        @Override
        public Optimizer optimizer(Gpt model) {
            return new AdamW(model.parameters(), LEARNING_RATE);
        }

        @Override
        public Tensor loss(Gpt model, List<int[]> examples) {
            Tensor windows = Tensor.stack(examples.stream().map(Tensor::of).toList(), 0);
            return model.forward(windows.slice(1, 0, CONTEXT)).crossEntropy(windows.slice(1, 1, CONTEXT + 1));
        }
    }

    private CharacterGpt() {}

    /** Takes the text's path. The system properties {@code steps}, {@code localSteps}, {@code updates} and {@code precision} change the run. */
    public static void main(String[] arguments) {
        try {
            train(read(Path.of(arguments[0])));
        } catch (IOException | IllegalArgumentException e) {
            System.err.println(e.getMessage());
            System.exit(1);
        }
    }

    private static void train(String text) throws IOException {
        int steps = Integer.getInteger("steps", 500);
        DataParallelOptions options = DataParallelOptions.DEFAULT
                .withBatchSize(BATCH)
                .withLocalSteps(Integer.getInteger("localSteps", 10))
                .withUpdatesIn(DType.parse(System.getProperty("updates", "bf16")))
                .withPrecision(DType.parse(System.getProperty("precision", "bf16")));
        Vocabulary vocabulary = new Vocabulary(text);
        Tensor tokens = vocabulary.encode(text);
        // The executors have this machine's cores.
        Threads.setCount(1);
        try (JavaSparkContext spark = new JavaSparkContext(new SparkConf());
                DataParallel<Gpt> training =
                        DataParallel.of(new NextCharacter(vocabulary.size()), windows(spark, tokens), options)) {
            long start = System.nanoTime();
            for (int tenth = 1; training.steps() < steps; tenth++) {
                long first = training.steps();
                long before = System.nanoTime();
                training.trainUntil(Math.max((long) steps * tenth / 10, first + 1));
                System.err.printf(
                        Locale.ROOT,
                        "step %d of %d  %.1f ms a step%n",
                        training.steps(),
                        steps,
                        (double) (System.nanoTime() - before) / 1e6 / (double) (training.steps() - first));
            }
            double speed = steps * 1e9 / (double) (System.nanoTime() - start);
            try (Trainer judge =
                    new Trainer(training.model(), tokens, DType.F32, BATCH, LEARNING_RATE, Generator.seeded(0))) {
                System.out.printf(Locale.ROOT, "validation loss %.4f  %.1f steps/s%n", judge.validationLoss(), speed);
            }
        }
    }

    private static String read(Path file) throws IOException {
        String text;
        try {
            text = Files.readString(file).replaceFirst("^\uFEFF", "").replaceAll("\r\n?", "\n");
        } catch (CharacterCodingException e) {
            throw new IOException("%s is not UTF-8 text; save it as UTF-8".formatted(file), e);
        }
        if (text.codePointCount(0, text.length()) < Trainer.shortestText(CONTEXT)) {
            throw new IOException("%s has fewer than %d characters; pass a longer text"
                    .formatted(file, Trainer.shortestText(CONTEXT)));
        }
        return Normalizer.normalize(text, Normalizer.Form.NFC);
    }

    /** The tokens are broadcast, since Spark would send a parallelised collection again with every task. */
    private static JavaRDD<int[]> windows(JavaSparkContext spark, Tensor tokens) {
        int length = (int) (tokens.numel() * 9 / 10);
        Broadcast<int[]> all = spark.broadcast(tokens.slice(0, 0, length).toIntArray());
        int size = CONTEXT + 1;
        return spark.sc()
                .range(0, length - CONTEXT, STRIDE, PARTITIONS)
                .toJavaRDD()
                .map(start -> {
                    int first = ((Long) start).intValue();
                    return Arrays.copyOfRange(all.value(), first, first + size);
                });
    }
}
