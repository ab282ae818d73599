package dev.mezzo.cli.train;

import dev.mezzo.amp.Trace;
import dev.mezzo.cli.console.Flags;
import dev.mezzo.cli.console.Interruption;
import dev.mezzo.cli.console.Monitor;
import dev.mezzo.cli.console.MonitorOptions;
import dev.mezzo.cli.console.OutputOptions;
import dev.mezzo.cli.console.Plots;
import dev.mezzo.cli.console.PolicyOption;
import dev.mezzo.cli.console.SavingsOptions;
import dev.mezzo.cli.console.Terminal;
import dev.mezzo.core.DType;
import dev.mezzo.core.Memory;
import dev.mezzo.io.Output;
import dev.mezzo.models.Savings;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Model.OptionSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

@Command(name = "train", description = "Trains a character-level GPT on a text.", sortOptions = false)
public final class TrainCommand implements Callable<Integer> {
    private static final int SAMPLE_LENGTH = 300;
    private static final int QUIET_LOSSES_SHOWN = 5;

    @Spec
    CommandSpec spec;

    @Mixin
    TrainingOptions options;

    @Option(names = "--precision", paramLabel = Flags.PRECISION_NAMES, description = Flags.PRECISION_HELP)
    DType precision = DType.BF16;

    @Option(names = "--save", paramLabel = "FILE", description = "Writes a checkpoint at the end, or on Ctrl-C.")
    @Nullable
    Path save;

    @Option(names = "--resume", paramLabel = "FILE", description = "Goes on from a checkpoint, with its settings.")
    @Nullable
    Path resume;

    @Option(names = "--plot", paramLabel = "FILE.png", description = "Draws the loss curve.")
    @Nullable
    Path plot;

    @Option(names = "--explain", description = "Prints the first step's operations, dtypes and magnitudes by layer.")
    boolean explain;

    @Mixin
    PolicyOption policy;

    @Mixin
    SavingsOptions savings;

    @Mixin
    MonitorOptions monitoring;

    @Mixin
    OutputOptions outputs;

    private @Nullable Output checkpoint;
    private @Nullable Output plotFile;

    @Override
    public Integer call() throws IOException {
        options.apply();
        if (save != null) {
            // A resumed run may replace the checkpoint that it goes on from.
            boolean continues = resume != null && Files.exists(save) && Files.isSameFile(save, resume);
            checkpoint = outputs.to(save, options.file, policy.file())
                    .withOverwrite(outputs.overwrites() || continues)
                    .checkFile();
        }
        if (plot != null) {
            plotFile = outputs.plot(plot, options.file, policy.file(), save, resume);
        }
        monitoring.check(outputs, options.file, policy.file(), save, resume);
        Corpus corpus = options.corpus();
        if (resume == null) {
            GptRecipe recipe = options.recipe(policy.precision(precision));
            try (TrainingRun run = new TrainingRun(recipe, savings.over(Savings.NONE), policy.forTraining(), corpus)) {
                return train(run, recipe);
            }
        }
        RunHeader header = RunHeader.read(resume);
        requireResumable(header);
        try (TrainingRun run =
                new TrainingRun(header.recipe(), savings.over(header.savings()), header.policy(), corpus)) {
            run.load(resume, header.step(), givenFlags());
            return train(run, header.recipe());
        }
    }

    /** Returns the values of the flags on the command line, by their names without dashes. */
    private Map<String, String> givenFlags() {
        Map<String, String> given = new HashMap<>();
        for (OptionSpec flag : spec.commandLine().getParseResult().matchedOptions()) {
            given.put(flag.longestName().substring("--".length()), String.valueOf(flag.<Object>getValue()));
        }
        return given;
    }

    private void requireResumable(RunHeader header) throws IOException {
        // A header leaves out the standard policy, and Checkpoint compares nothing that is absent.
        if (policy.isGiven() && !policy.policy().equals(header.policy())) {
            throw new IllegalArgumentException(
                    "%s was trained under another policy; leave --policy out".formatted(resume));
        }
        if (options.steps <= header.step()) {
            throw new IllegalArgumentException("%s has had %d steps, and --steps %d is the total; pass a larger one"
                    .formatted(resume, header.step(), options.steps));
        }
    }

    private int train(TrainingRun run, GptRecipe recipe) throws IOException {
        PrintWriter out = spec.commandLine().getOut();
        try (Interruption interruption = new Interruption()) {
            double speed;
            try (Monitor monitor = monitoring.start(Terminal.of(spec))) {
                double firstSpeed = explain ? explainStep(run, monitor, out) : 0;
                speed = run.steps() < options.steps
                        ? run.train(options.steps, interruption::isRequested, monitor)
                        : firstSpeed;
            }
            boolean finished = run.steps() == options.steps;
            if (finished) {
                // Measured first, so that a model that has just diverged replaces no checkpoint.
                double loss = run.validationLoss();
                double peak = (double) Memory.peakBytes() / (1 << 20);
                save(run);
                Terminal.of(spec).generated(run.sample(SAMPLE_LENGTH) + System.lineSeparator());
                Terminal.of(spec).result("%nvalidation loss %.4f  %.1f steps/s  peak %.0f MiB", loss, speed, peak);
            } else {
                save(run);
                String advice = save == null ? "nothing is kept without --save" : "go on with --resume " + save;
                Terminal.of(spec).note("stopped after step %d; %s", run.steps(), advice);
            }
            if (plotFile != null) {
                Plots.curve(plotFile, recipe.precisionName(), Plots.PER_CHARACTER, run.losses());
            }
            return finished ? 0 : Interruption.STATUS;
        }
    }

    /** Takes one step under a trace, and returns its speed, which is the run's only if no other step follows. */
    private static double explainStep(TrainingRun run, Monitor monitor, PrintWriter out) {
        long start = System.nanoTime();
        double loss;
        try (Trace trace = Trace.withChecks()) {
            loss = run.step();
            out.println(trace.table());
            trace.quietLosses().stream().limit(QUIET_LOSSES_SHOWN).forEach(out::println);
        }
        monitor.afterStep(run.steps(), loss, run.status());
        return 1e9 / (double) (System.nanoTime() - start);
    }

    private void save(TrainingRun run) throws IOException {
        if (checkpoint != null) {
            // Another run may have saved there meanwhile.
            run.save(checkpoint.checkFile().path());
        }
    }
}
