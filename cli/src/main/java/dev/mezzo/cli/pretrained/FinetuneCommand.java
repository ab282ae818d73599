package dev.mezzo.cli.pretrained;

import dev.mezzo.amp.Policy;
import dev.mezzo.cli.console.Display;
import dev.mezzo.cli.console.Flags;
import dev.mezzo.cli.console.Interruption;
import dev.mezzo.cli.console.Monitor;
import dev.mezzo.cli.console.MonitorOptions;
import dev.mezzo.cli.console.OutputOptions;
import dev.mezzo.cli.console.Plots;
import dev.mezzo.cli.console.PolicyOption;
import dev.mezzo.cli.console.Progress;
import dev.mezzo.cli.console.SavingsOptions;
import dev.mezzo.cli.console.Terminal;
import dev.mezzo.cli.input.Conversation;
import dev.mezzo.cli.input.ConversationFile;
import dev.mezzo.cli.input.InputOptions;
import dev.mezzo.cli.input.LabelledTexts;
import dev.mezzo.cli.input.PairOption;
import dev.mezzo.cli.input.Table;
import dev.mezzo.cli.input.TextPairs;
import dev.mezzo.core.DType;
import dev.mezzo.core.Memory;
import dev.mezzo.io.Output;
import dev.mezzo.kernels.Threads;
import dev.mezzo.models.Classifier;
import dev.mezzo.models.Decoder;
import dev.mezzo.models.Embedder;
import dev.mezzo.models.FineTuning;
import dev.mezzo.models.FineTuningOptions;
import dev.mezzo.models.Hub;
import dev.mezzo.models.LoadOptions;
import dev.mezzo.models.Lora;
import dev.mezzo.models.Savings;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.ScaledFormat;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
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
        description = "Teaches a pretrained model labels, matching pairs, conversations or a text.",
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
                    "A CSV or TSV table of labelled texts or of pairs, or JSON Lines of conversations. A decoder learns any other file as a text.")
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

    @Option(
            names = "--epochs",
            paramLabel = "N",
            description = "Passes over TRAIN. Default: 1, or more for a small table.")
    @Nullable
    Integer epochs;

    @Option(
            names = "--batch",
            paramLabel = "N",
            description = "Examples per step. Default: 32 texts or pairs, or 8 windows or conversations.")
    @Nullable
    Integer batch;

    @Option(
            names = "--max-length",
            paramLabel = "N",
            description =
                    "Tokens per example, within the model's limit. Default: 512 of a text, 1024 of a conversation, or windows of 128.")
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

    @Option(names = "--precision", paramLabel = Flags.PRECISION_NAMES, description = Flags.PRECISION_HELP)
    DType precision = DType.BF16;

    @Option(names = "--threads", paramLabel = "N", description = Flags.THREADS_HELP)
    int threads = Threads.count();

    @Mixin
    PolicyOption policy;

    @Option(
            names = "--label-column",
            order = 122,
            paramLabel = "NAME",
            description = "A table's column of labels. Default: one with a usual name, such as label.")
    @Nullable
    String labelColumn;

    @Mixin
    InputOptions input;

    @Mixin
    PairOption pairs;

    @Mixin
    OutputOptions outputs;

    @Mixin
    SavingsOptions savings;

    @Mixin
    MonitorOptions monitoring;

    @Override
    public Integer call() throws IOException {
        precision = policy.precision(precision);
        FineTuningOptions options = options();
        Threads.setCount(threads);
        Path folder = Hub.find(name);
        Output saved = save == null ? null : saveFolder(save, folder);
        Output plotFile = plot == null ? null : outputs.plot(plot, file, test, folder, policy.file());
        monitoring.check(outputs, file, test, folder, policy.file());
        Generator random = Generator.seeded(seed);
        Task task = task(folder, random, options);
        try {
            Terminal.of(spec).note("training %s", task.goal());
            boolean scaled =
                    task.model().state().keySet().stream().anyMatch(tensor -> tensor.endsWith(".weight_scale"));
            if (rank != null) {
                Lora.addTo(task.model(), rank, random);
            } else if (scaled) {
                throw new IllegalArgumentException(
                        "%s has weights in 8 or 4 bits, which do not learn; pass --lora, as in --lora 8"
                                .formatted(name));
            }
            OptionalDouble speed = train(task, options, saved, plotFile);
            if (speed.isEmpty()) {
                return Interruption.STATUS;
            }
            // Measured as it was saved, so that predict gives the same labels, unless that would take the memory that
            // was spared.
            if (!scaled) {
                Lora.merge(task.model());
            }
            Terminal.of(spec)
                    .result(
                            "%s  peak %.0f MiB",
                            task.result(speed.getAsDouble()), (double) Memory.peakBytes() / (1 << 20));
            return 0;
        } finally {
            task.model().free();
        }
    }

    private Task task(Path folder, Generator random, FineTuningOptions options) throws IOException {
        Terminal terminal = Terminal.of(spec);
        // The steps run in the run's own precision, and the test in f32, as predict does by default.
        Policy rules = (rank == null ? policy.forTraining() : policy.policy()).withPrecision(DType.F32);
        LoadOptions load = LoadOptions.DEFAULT.withWeights(weights).withPolicy(rules);
        String text = input.readAny(file);
        if (InputOptions.isJson(file, text)) {
            List<Conversation> all = ConversationFile.read(file, text);
            terminal.note("%s: %d conversations", file, all.size());
            List<Conversation> others = test == null ? null : ConversationFile.read(test, input.readAny(test));
            return ChatTask.of(Decoder.load(folder, load), all, others, options, terminal);
        }
        String testText = test == null ? null : input.read(test);
        if (labelColumn == null && !pairs.isGiven() && !input.isTable(file, text) && Decoder.isIn(folder)) {
            return TextTask.of(
                    Decoder.load(folder, load),
                    text,
                    testText,
                    maxLength == null ? TextTask.USUAL_WINDOW : maxLength,
                    terminal);
        }
        Table table = table(file, text, null);
        Table testTable = test == null || testText == null ? null : table(test, testText, table);
        if (table.content() == Table.Content.REPLIES) {
            List<Conversation> all = table.conversations();
            List<Conversation> others = testTable == null ? null : testTable.conversations();
            return ChatTask.of(Decoder.load(folder, load), all, others, options, terminal);
        } else if (table.content() == Table.Content.MATCHES) {
            List<TextPairs> parts =
                    PairTask.parts(file, table.matches(), testTable == null ? null : testTable.matches(), terminal);
            return new PairTask(Embedder.load(folder, load), parts.getFirst(), parts.getLast(), terminal);
        }
        LabelledTexts all = table.labelled();
        LabelTask.requireLabels(file, all, terminal);
        List<LabelledTexts> parts = LabelTask.parts(all, testTable == null ? null : testTable.labelled(), terminal);
        return new LabelTask(
                Classifier.forLabels(folder, all.counts().keySet(), random, load),
                parts.getFirst(),
                parts.getLast(),
                terminal);
    }

    /** Reads TRAIN, or else a table that must hold the same as the one that was {@code learned}. */
    private Table table(Path source, String text, @Nullable Table learned) throws IOException {
        Table table = input.examples(source, text, pairs, labelColumn, learned == null ? null : learned.content());
        Terminal.of(spec).note("%s", table);
        if (learned != null && (table.content() != learned.content() || table.hasPairs() != learned.hasPairs())) {
            throw new IOException(
                    "%s has other kinds of columns than %s; pass --test a table like that one".formatted(source, file));
        }
        return table;
    }

    private FineTuningOptions options() {
        Flags.requirePrecision(precision);

        if (weights != null && rank == null) {
            throw new IllegalArgumentException("--weights leaves no matrix that can learn; add --lora, as in --lora 8");
        }
        FineTuningOptions options = FineTuningOptions.DEFAULT
                .withSavings(savings.over(Savings.NONE))
                .withPrecision(precision)
                .withSeed(seed);
        if (epochs != null) {
            Flags.requireWithin("--epochs", epochs, 1, 10_000);
            options = options.withEpochs(epochs);
        }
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

    /** An unfinished run may replace what it saved itself. If it turns out to be another run, resuming refuses it. */
    private Output saveFolder(Path target, Path model) throws IOException {
        Output.recover(target);
        return outputs.to(target, model, file, test, policy.file())
                .withOverwrite(outputs.overwrites() || Files.exists(target.resolve(CHECKPOINT)))
                .withModelFiles(CHECKPOINT)
                .checkFolder();
    }

    /** Returns the examples per second, or nothing after Ctrl-C. */
    private OptionalDouble train(
            Task task, FineTuningOptions options, @Nullable Output saved, @Nullable Output plotFile)
            throws IOException {
        try (FineTuning run = task.start(options);
                Interruption interruption = new Interruption()) {
            if (saved != null && Files.exists(saved.path().resolve(CHECKPOINT))) {
                run.resume(saved.path().resolve(CHECKPOINT));
                Terminal.of(spec).note("resuming after step %d of %d", run.steps(), run.totalSteps());
            }
            double speed = takeSteps(run, interruption::isRequested);
            if (saved != null) {
                saved.writeFolder(draft -> {
                    task.model().save(draft);
                    if (!run.isFinished()) {
                        run.save(draft.resolve(CHECKPOINT));
                    }
                });
            }
            if (plotFile != null && run.steps() > 0) {
                Plots.curve(plotFile, Display.name(precision), task.unit(), run.losses());
            }
            if (!run.isFinished()) {
                Terminal.of(spec)
                        .note(
                                "stopped after step %d of %d; %s",
                                run.steps(),
                                run.totalSteps(),
                                save == null
                                        ? "nothing is kept without --save"
                                        : "repeat the command to resume from " + save);
            }
            return run.isFinished() ? OptionalDouble.of(speed) : OptionalDouble.empty();
        }
    }

    private double takeSteps(FineTuning run, BooleanSupplier stop) throws IOException {
        long seenBefore = run.examplesSeen();
        try (Monitor monitor = monitoring.start(Terminal.of(spec));
                ProgressBar bar = Progress.bar(Display.name(precision), run.totalSteps() - run.steps())) {
            long start = System.nanoTime();
            while (!run.isFinished() && !stop.getAsBoolean()) {
                monitor.beforeStep();
                double loss = run.step();
                monitor.afterStep(run.steps(), loss, run.status());
                Progress.step(bar, loss);
            }
            return (double) (run.examplesSeen() - seenBefore) * 1e9 / (double) Math.max(System.nanoTime() - start, 1);
        }
    }
}
