package dev.mezzo.cli.pretrained;

import dev.mezzo.amp.Autocast;
import dev.mezzo.cli.console.Flags;
import dev.mezzo.cli.console.PolicyOption;
import dev.mezzo.cli.console.Progress;
import dev.mezzo.core.DType;
import dev.mezzo.kernels.Threads;
import dev.mezzo.models.Hub;
import dev.mezzo.tensor.ScaledFormat;
import java.io.IOException;
import java.util.List;
import java.util.function.ObjIntConsumer;
import me.tongfei.progressbar.ProgressBar;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** The arguments of every command that runs a pretrained model. */
final class ModelOptions {
    static final String MODEL_HELP = "A model's folder, or its name in Hugging Face's cache on this machine.";

    /** How many texts go to the model at once. It sorts them by length, and the progress bar moves between them. */
    private static final int TEXTS_AT_ONCE = 1024;

    @Parameters(index = "0", paramLabel = "MODEL", description = MODEL_HELP)
    String name;

    @Option(
            names = "--precision",
            order = 100,
            paramLabel = "f32|bf16|f16",
            description =
                    "The dtype of the weights, and what autocast lowers to. Default: the weights as they are stored, and arithmetic in f32.")
    @Nullable
    DType precision;

    @Option(
            names = "--weights",
            order = 100,
            paramLabel = Flags.FORMATS,
            description = "Narrows the large matrices to 8 or 4 bits as they are read.")
    @Nullable
    ScaledFormat weights;

    @Option(names = "--threads", order = 101, paramLabel = "N", description = Flags.THREADS_HELP)
    int threads = Threads.count();

    @Mixin
    PolicyOption policy;

    void apply() {
        if (precision != null) {
            Flags.requirePrecision(precision);
        }
        Threads.setCount(threads);
    }

    /** A policy's exceptions need the weights as they are stored, so with one, the precision is that of autocast alone. */
    Loader loader() throws IOException {
        return new Loader(Hub.find(name), policy.isGiven() ? null : precision, weights, policy.policy());
    }

    Autocast autocast() throws IOException {
        return Autocast.to(policy.precision(precision == null ? DType.F32 : precision), policy.policy());
    }

    /** Hands over the texts in parts, each with the index of its first, under a progress bar. */
    static void inParts(String task, List<String> texts, ObjIntConsumer<List<String>> work) {
        try (ProgressBar bar = Progress.bar(task, texts.size())) {
            for (int first = 0; first < texts.size(); first += TEXTS_AT_ONCE) {
                List<String> part = texts.subList(first, Math.min(first + TEXTS_AT_ONCE, texts.size()));
                work.accept(part, first);
                bar.stepBy(part.size());
            }
        }
    }

    static String truncation(long truncated, int texts, int maxLength) {
        return "%d of %d texts were truncated to %d tokens".formatted(truncated, texts, maxLength);
    }
}
