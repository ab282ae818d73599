package dev.mezzo.cli.train;

import dev.mezzo.cli.console.Flags;
import dev.mezzo.cli.input.EncodingOption;
import dev.mezzo.core.DType;
import dev.mezzo.kernels.Threads;
import java.io.IOException;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** The arguments that {@code train} and {@code compare} share. */
final class TrainingOptions {
    static final int MAX_STEPS = 10_000_000;

    @Parameters(
            arity = "0..1",
            paramLabel = "TEXT",
            description = "A text file. Default: a fixed copy of Mezzo's docs and sources.")
    @Nullable
    Path file;

    @Option(names = "--steps", paramLabel = "N", description = "Steps in all, up to " + MAX_STEPS + Flags.DEFAULT)
    int steps = 500;

    @Option(
            names = "--context",
            paramLabel = "N",
            description = "Characters seen at once, up to " + GptRecipe.MAX_CONTEXT + Flags.DEFAULT)
    int context = 64;

    @Option(
            names = "--width",
            paramLabel = "N",
            description = "The model's width, a multiple of the heads, up to " + GptRecipe.MAX_WIDTH + Flags.DEFAULT)
    int width = 128;

    @Option(
            names = "--heads",
            paramLabel = "N",
            description = "Attention heads, up to " + GptRecipe.MAX_HEADS + Flags.DEFAULT)
    int heads = 4;

    @Option(names = "--layers", paramLabel = "N", description = "Blocks, up to " + GptRecipe.MAX_LAYERS + Flags.DEFAULT)
    int layers = 2;

    @Option(
            names = "--batch",
            paramLabel = "N",
            description = "Windows per step, up to " + GptRecipe.MAX_BATCH + Flags.DEFAULT)
    int batch = 16;

    @Option(
            names = "--learning-rate",
            paramLabel = "X",
            description = "AdamW's rate, up to " + GptRecipe.MAX_LEARNING_RATE + Flags.DEFAULT)
    double learningRate = 3e-3;

    @Option(names = "--seed", paramLabel = "N", description = Flags.SEED_HELP)
    long seed;

    @Option(names = "--threads", paramLabel = "N", description = Flags.THREADS_HELP)
    int threads = Threads.count();

    @Mixin
    EncodingOption encoding;

    /** Checks and applies the flags that are no part of a {@link GptRecipe}. */
    void apply() {
        Flags.requireWithin("--steps", steps, 1, MAX_STEPS);
        Threads.setCount(threads);
    }

    GptRecipe recipe(DType precision) {
        return new GptRecipe(precision, context, width, heads, layers, batch, learningRate, seed);
    }

    Corpus corpus() throws IOException {
        return file == null
                ? new Corpus("the built-in text", Corpus.builtIn())
                : new Corpus(
                        file.toString(), Corpus.normalized(encoding.file(file).read()));
    }
}
