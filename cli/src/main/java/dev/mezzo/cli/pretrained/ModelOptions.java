package dev.mezzo.cli.pretrained;

import dev.mezzo.cli.console.Flags;
import dev.mezzo.cli.console.PolicyOption;
import dev.mezzo.core.DType;
import dev.mezzo.kernels.Threads;
import dev.mezzo.models.Hub;
import dev.mezzo.models.LoadOptions;
import dev.mezzo.tensor.ScaledFormat;
import java.io.IOException;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** The arguments of every command that runs a pretrained model. */
final class ModelOptions {
    static final String MODEL_HELP = "A model's folder, or its name in Hugging Face's cache on this machine.";

    @Parameters(index = "0", paramLabel = "MODEL", description = MODEL_HELP)
    String name;

    @Option(
            names = "--precision",
            order = 100,
            paramLabel = Flags.PRECISION_NAMES,
            description = "The dtype that autocast computes in. Default: f32.")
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

    Path folder() throws IOException {
        return Hub.find(name);
    }

    LoadOptions loadOptions() throws IOException {
        return LoadOptions.DEFAULT
                .withPrecision(precision)
                .withWeights(weights)
                .withPolicy(policy.isGiven() ? policy.policy() : null);
    }

    static String truncation(long truncated, long texts, int maxLength) {
        return "%d of %d texts were truncated to %d tokens".formatted(truncated, texts, maxLength);
    }
}
