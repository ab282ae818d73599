package dev.mezzo.cli.train;

import dev.mezzo.cli.console.Display;
import dev.mezzo.cli.console.Flags;
import dev.mezzo.core.DType;
import dev.mezzo.core.Memory;
import dev.mezzo.models.Savings;
import dev.mezzo.models.examples.gpt.Gpt;
import java.util.Map;
import java.util.function.UnaryOperator;

/** The settings that decide a training run's bits. A checkpoint keeps each under the name of its flag. */
record GptRecipe(
        DType precision, int context, int width, int heads, int layers, int batch, double learningRate, long seed) {
    static final int MAX_CONTEXT = 8192;
    static final int MAX_WIDTH = 8192;
    static final int MAX_HEADS = 256;
    static final int MAX_LAYERS = 128;
    static final int MAX_BATCH = 4096;
    static final int MAX_LEARNING_RATE = 1000;

    GptRecipe {
        Flags.requirePrecision(precision);
        Flags.requireWithin("--context", context, 1, MAX_CONTEXT);
        Flags.requireWithin("--width", width, 1, MAX_WIDTH);
        Flags.requireWithin("--heads", heads, 1, MAX_HEADS);
        Flags.requireWithin("--layers", layers, 1, MAX_LAYERS);
        Flags.requireWithin("--batch", batch, 1, MAX_BATCH);
        Flags.requireWithin("--learning-rate", learningRate, 0, MAX_LEARNING_RATE);
    }

    static GptRecipe parse(UnaryOperator<String> setting) {
        return new GptRecipe(
                DType.parse(setting.apply("precision")),
                Integer.parseInt(setting.apply("context")),
                Integer.parseInt(setting.apply("width")),
                Integer.parseInt(setting.apply("heads")),
                Integer.parseInt(setting.apply("layers")),
                Integer.parseInt(setting.apply("batch")),
                Double.parseDouble(setting.apply("learning-rate")),
                Long.parseLong(setting.apply("seed")));
    }

    Map<String, String> settings() {
        return Map.of(
                "precision", String.valueOf(precision),
                "context", String.valueOf(context),
                "width", String.valueOf(width),
                "heads", String.valueOf(heads),
                "layers", String.valueOf(layers),
                "batch", String.valueOf(batch),
                "learning-rate", String.valueOf(learningRate),
                "seed", String.valueOf(seed));
    }

    String precisionName() {
        return Display.precision(precision);
    }

    Gpt.Size size(int vocabulary) {
        return new Gpt.Size(vocabulary, context, width, heads, layers);
    }

    /** Refuses a run that cannot fit even by a low estimate, before any time goes into it. */
    void requireMemory(int vocabulary, Savings savings) {
        long parameters = (12L * layers * width + 2L * vocabulary + context) * width;
        long activations =
                (long) batch * context * ((savings.recompute() ? 14L + layers : 14L * layers) * width + vocabulary);
        // An f32 parameter has a gradient and AdamW's two averages beside it.
        long bytes = (8 + savings.optimizerBits() / 4) * parameters
                + (savings.narrowActivations() ? 1 : precision.byteSize()) * activations;
        if (bytes > Memory.limit()) {
            throw new IllegalArgumentException(
                    "training needs over %d MiB, and there are %d; lower --width, --layers, --context or --batch, or pass --recompute"
                            .formatted(bytes >> 20, Memory.limit() >> 20));
        }
    }
}
