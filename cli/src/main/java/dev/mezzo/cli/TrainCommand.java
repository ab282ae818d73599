package dev.mezzo.cli;

import dev.mezzo.cli.gpt.Gpt;
import dev.mezzo.cli.gpt.Sampler;
import dev.mezzo.cli.gpt.Trainer;
import dev.mezzo.cli.gpt.Vocabulary;
import dev.mezzo.core.DType;
import dev.mezzo.core.Memory;
import dev.mezzo.kernels.Threads;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Callable;
import me.tongfei.progressbar.ProgressBar;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

@Command(name = "train", description = "Trains a character-level GPT on a text.")
final class TrainCommand implements Callable<Integer> {
    private static final int CONTEXT = 64;
    private static final int SAMPLE_LENGTH = 300;

    @Spec
    CommandSpec spec;

    @Parameters(arity = "0..1", paramLabel = "TEXT", description = "A UTF-8 file. Default: Mezzo's docs and sources.")
    @Nullable
    Path file;

    @Option(names = "--precision", paramLabel = "f32|bf16|f16", description = "Default: bf16.")
    DType precision = DType.BF16;

    @Option(names = "--steps", paramLabel = "N", description = "Default: ${DEFAULT-VALUE}.")
    int steps = 500;

    @Option(names = "--seed", paramLabel = "N", description = "Default: ${DEFAULT-VALUE}.")
    long seed;

    @Option(names = "--threads", paramLabel = "N", description = "Default: one per processor.")
    int threads = Threads.count();

    @Override
    public Integer call() throws IOException {
        if (!List.of(DType.F32, DType.BF16, DType.F16).contains(precision)) {
            throw new IllegalArgumentException("--precision cannot be %s; use f32, bf16 or f16".formatted(precision));
        }
        if (steps < 1) {
            throw new IllegalArgumentException("--steps cannot be %d; use 1 or more".formatted(steps));
        }
        Threads.setCount(threads);
        String text = file == null ? Texts.builtIn() : Texts.read(file);
        long length = text.codePoints().count();
        if (length < Trainer.shortestText(CONTEXT)) {
            throw new IllegalArgumentException("%s has %d characters; training needs a text of at least %d"
                    .formatted(file, length, Trainer.shortestText(CONTEXT)));
        }
        try (var _ = MemoryScope.open()) {
            train(text, spec.commandLine().getOut());
        }
        return 0;
    }

    private void train(String text, PrintWriter out) {
        Vocabulary vocabulary = new Vocabulary(text);
        Tensor tokens = vocabulary.encode(text);
        Generator random = Generator.seeded(seed);
        Gpt model = new Gpt(new Gpt.Size(vocabulary.size(), CONTEXT, 128, 4, 2), random);
        Trainer trainer = new Trainer(model, tokens, precision, random);

        long start = System.nanoTime();
        try (ProgressBar bar = Progress.bar(precision.name().toLowerCase(Locale.ROOT), steps)) {
            for (int step = 0; step < steps; step++) {
                double loss = trainer.step();
                bar.step().setExtraMessage(String.format(Locale.ROOT, "loss %.3f", loss));
            }
        }
        double stepsPerSecond = steps * 1e9 / (double) (System.nanoTime() - start);

        out.println(vocabulary.decode(Sampler.continued(model, tokens.slice(0, 0, 1), SAMPLE_LENGTH, random)));
        out.printf(
                Locale.ROOT,
                "%nvalidation loss %.4f  %.1f steps/s  peak %.0f MiB%n",
                trainer.validationLoss(),
                stepsPerSecond,
                (double) Memory.peakBytes() / (1 << 20));
    }
}
