package dev.mezzo.cli.pretrained;

import dev.mezzo.amp.Autocast;
import dev.mezzo.cli.console.Display;
import dev.mezzo.cli.console.Flags;
import dev.mezzo.cli.console.Interruption;
import dev.mezzo.cli.console.Plots;
import dev.mezzo.cli.console.PolicyOption;
import dev.mezzo.cli.console.Progress;
import dev.mezzo.cli.console.SavingsOptions;
import dev.mezzo.core.DType;
import dev.mezzo.core.Memory;
import dev.mezzo.kernels.Threads;
import dev.mezzo.models.Decoder;
import dev.mezzo.models.FineTuning;
import dev.mezzo.models.FineTuningOptions;
import dev.mezzo.models.Hub;
import dev.mezzo.models.Lora;
import dev.mezzo.models.Pretrained;
import dev.mezzo.models.examples.gpt.Savings;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.ScaledFormat;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.util.Locale;
import java.util.Objects;
import java.util.OptionalDouble;
import java.util.concurrent.Callable;
import java.util.function.BooleanSupplier;
import me.tongfei.progressbar.ProgressBar;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

@Command(
        name = "finetune",
        description = "Teaches a pretrained model the labels in a CSV file, or a decoder a text.",
        sortOptions = false)
public final class FinetuneCommand implements Callable<Integer> {
    /** In the folder of --save for as long as the run is unfinished. */
    private static final String CHECKPOINT = "finetune-checkpoint.safetensors";

    @Spec
    CommandSpec spec;

    @Parameters(index = "0", paramLabel = "MODEL", description = ModelOptions.MODEL_HELP)
    String name;

    @Parameters(
            index = "1",
            paramLabel = "TRAIN",
            description =
                    "CSV with a header, a text and a label in each row. A decoder learns a file whose name does not end in .csv or .tsv as a text.")
    Path file;

    @Option(
            names = "--test",
            paramLabel = "FILE",
            description = "What to measure on. Default: a tenth of TRAIN, held out.")
    @Nullable
    Path test;

    @Option(
            names = "--lora",
            paramLabel = "RANK",
            description = "Trains LoRA adapters in place of the weights, and merges them when it saves.")
    @Nullable
    Integer rank;

    @Option(
            names = "--weights",
            paramLabel = Flags.FORMATS,
            description =
                    "With --lora, holds the frozen matrices in 8 or 4 bits. Those with adapters are saved in bf16.")
    @Nullable
    ScaledFormat weights;

    @Option(
            names = "--save",
            paramLabel = "FOLDER",
            description = "Writes the model at the end, or on Ctrl-C. The same command then resumes.")
    @Nullable
    Path save;

    @Option(names = "--plot", paramLabel = "FILE.png", description = "Draws the loss curve.")
    @Nullable
    Path plot;

    @Option(names = "--epochs", paramLabel = "N", description = "Passes over TRAIN" + Flags.DEFAULT)
    int epochs = 1;

    @Option(names = "--batch", paramLabel = "N", description = "Examples per step. Default: 32 texts, or 8 windows.")
    @Nullable
    Integer batch;

    @Option(
            names = "--max-length",
            paramLabel = "N",
            description = "Tokens per example, within the model's limit. Default: 512 of a text, or windows of 128.")
    @Nullable
    Integer maxLength;

    @Option(
            names = "--learning-rate",
            paramLabel = "X",
            description = "AdamW's highest rate. Default: 1e-4, or 1e-3 with --lora.")
    @Nullable
    Double learningRate;

    @Option(
            names = "--seed",
            paramLabel = "N",
            description = "Decides the new weights, the batches and dropout" + Flags.DEFAULT)
    long seed;

    @Option(names = "--precision", paramLabel = "f32|bf16|f16", description = Flags.PRECISION_HELP)
    DType precision = DType.BF16;

    @Option(names = "--threads", paramLabel = "N", description = Flags.THREADS_HELP)
    int threads = Threads.count();

    @Mixin
    PolicyOption policy;

    @Mixin
    CsvOptions csv;

    @Mixin
    SavingsOptions savings;

    @Override
    public Integer call() throws IOException {
        precision = policy.precision(precision);
        FineTuningOptions options = options();
        Threads.setCount(threads);
        Path folder = Hub.find(name);
        if (save != null) {
            requireOwnFolder(save, folder);
        }
        if (plot != null) {
            Plots.requireWritable(plot, file, test);
        }
        Generator random = Generator.seeded(seed);
        Loader loader = new Loader(folder, null, weights, rank == null ? policy.forTraining() : policy.policy());
        Task task = Decoder.isIn(folder) && !file.toString().matches("(?is).*\\.[ct]sv")
                ? TextTask.load(loader, file, test, maxLength == null ? TextTask.USUAL_WINDOW : maxLength, notes())
                : LabelTask.load(loader, file, test, csv, random, notes());
        // The steps open scopes of their own precision, which take over this one's policy.
        try (var _ = Autocast.to(DType.F32, policy.policy())) {
            boolean scaled =
                    task.model().state().keySet().stream().anyMatch(tensor -> tensor.endsWith(".weight_scale"));
            if (rank != null) {
                Lora.addTo(task.model(), rank, random);
            } else if (scaled) {
                throw new IllegalArgumentException(
                        "%s has weights in 8 or 4 bits, which do not learn; pass --lora, as in --lora 8"
                                .formatted(name));
            }
            OptionalDouble speed = train(task, options);
            if (speed.isEmpty()) {
                return Interruption.STATUS;
            }
            // Measured as it was saved, so that predict gives the same labels, unless that would take the memory that
            // was spared.
            if (!scaled) {
                Lora.merge(task.model());
            }
            spec.commandLine()
                    .getOut()
                    .printf(
                            Locale.ROOT,
                            "%s  peak %.0f MiB%n",
                            task.result(speed.getAsDouble()),
                            (double) Memory.peakBytes() / (1 << 20));
            return 0;
        } finally {
            task.model().free();
        }
    }

    private FineTuningOptions options() {
        Flags.requirePrecision(precision);
        Flags.requireWithin("--epochs", epochs, 1, 10_000);
        if (weights != null && rank == null) {
            throw new IllegalArgumentException("--weights leaves no matrix that can learn; add --lora, as in --lora 8");
        }
        Savings chosen = savings.over(Savings.NONE);
        FineTuningOptions options = FineTuningOptions.DEFAULT
                .withNarrowActivations(chosen.narrowActivations())
                .withOptimizerBits(chosen.optimizerBits())
                .withRecompute(chosen.recompute())
                .withEpochs(epochs)
                .withPrecision(precision)
                .withSeed(seed);
        if (rank != null) {
            Flags.requireWithin("--lora", rank, 1, 4096);
        }
        if (batch != null) {
            Flags.requireWithin("--batch", batch, 1, Integer.MAX_VALUE);
            options = options.withBatchSize(batch);
        }
        if (maxLength != null) {
            Flags.requireWithin("--max-length", maxLength, 4, Integer.MAX_VALUE);
            options = options.withMaxLength(maxLength);
        }
        if (learningRate != null) {
            if (!(learningRate > 0 && learningRate <= 1)) {
                throw new IllegalArgumentException(
                        "--learning-rate cannot be %s; use a rate above 0, up to 1".formatted(learningRate));
            }
            options = options.withLearningRate(learningRate);
        }
        return options;
    }

    /** Tries the nearest folder that exists, so that a refused command leaves none behind. */
    private static void requireOwnFolder(Path save, Path model) throws IOException {
        if (Files.exists(save) && Files.isSameFile(save, model)) {
            throw new IOException(
                    "--save %s would overwrite the model; name another folder, and to resume, repeat the first command"
                            .formatted(save));
        }
        Path nearest = save.toAbsolutePath();
        while (!Files.exists(nearest, LinkOption.NOFOLLOW_LINKS)) {
            nearest = Objects.requireNonNull(nearest.getParent());
        }
        if (!Files.isDirectory(nearest)) {
            throw new IOException(
                    "--save %s cannot be a folder, since %s is none; name another".formatted(save, nearest));
        }
        Path weights = nearest.resolve("model.safetensors");
        if (Files.exists(save) && Files.isSymbolicLink(weights)) {
            throw new IOException("--save %s has a link to another folder's model; name a new folder".formatted(save));
        }
        Flags.requireWritable("--save", nearest.resolve(CHECKPOINT));
    }

    /** Returns the examples per second, or nothing after Ctrl-C. */
    private OptionalDouble train(Task task, FineTuningOptions options) throws IOException {
        try (FineTuning run = task.start(options);
                Interruption interruption = new Interruption()) {
            if (save != null && Files.exists(save.resolve(CHECKPOINT))) {
                run.resume(save.resolve(CHECKPOINT));
                notes().printf(Locale.ROOT, "resuming after step %d of %d%n", run.steps(), run.totalSteps());
            }
            double speed = takeSteps(run, interruption::isRequested);
            if (save != null) {
                save(task.model(), run, save);
            }
            if (plot != null && run.steps() > 0) {
                Plots.curve(plot, Display.name(precision), task.unit(), run.losses());
            }
            if (!run.isFinished()) {
                notes().printf(
                                Locale.ROOT,
                                "stopped after step %d of %d; %s%n",
                                run.steps(),
                                run.totalSteps(),
                                save == null
                                        ? "nothing is kept without --save"
                                        : "repeat the command to resume from " + save);
            }
            return run.isFinished() ? OptionalDouble.of(speed) : OptionalDouble.empty();
        }
    }

    private double takeSteps(FineTuning run, BooleanSupplier stop) {
        long seenBefore = run.examplesSeen();
        try (ProgressBar bar = Progress.bar(Display.name(precision), run.totalSteps() - run.steps())) {
            long start = System.nanoTime();
            while (!run.isFinished() && !stop.getAsBoolean()) {
                double loss = run.step();
                bar.step().setExtraMessage(String.format(Locale.ROOT, "loss %.3f", loss));
            }
            return (double) (run.examplesSeen() - seenBefore) * 1e9 / (double) Math.max(System.nanoTime() - start, 1);
        }
    }

    /** In this order, a failure midway still leaves the checkpoint. */
    private static void save(Pretrained model, FineTuning run, Path folder) throws IOException {
        Path checkpoint = Files.createDirectories(folder).resolve(CHECKPOINT);
        if (!run.isFinished()) {
            run.save(checkpoint);
        }
        model.save(folder);
        if (run.isFinished()) {
            Files.deleteIfExists(checkpoint);
        }
    }

    private PrintWriter notes() {
        return spec.commandLine().getErr();
    }
}
