package dev.mezzo.cli.train;

import dev.mezzo.cli.console.Flags;
import dev.mezzo.cli.console.Outcome;
import dev.mezzo.cli.console.Plots;
import dev.mezzo.cli.console.Progress;
import dev.mezzo.core.Memory;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Callable;
import me.tongfei.progressbar.ProgressBar;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

@Command(
        name = "compare",
        description = "Trains the GPT in f32, bf16 and f16, and shows loss, speed and memory.",
        sortOptions = false)
public final class CompareCommand implements Callable<Integer> {
    private static final int WARM_UP_STEPS = 40;

    @Spec
    CommandSpec spec;

    @Mixin
    TrainingOptions options;

    @Option(names = "--plot", paramLabel = "FILE.png", description = "Where to draw the comparison" + Flags.DEFAULT)
    Path plot = Path.of("compare.png");

    @Override
    public Integer call() throws IOException {
        options.apply();
        Plots.requireWritable(plot, options.file);
        List<Recipe> recipes = Flags.PRECISIONS.stream().map(options::recipe).toList();
        Corpus corpus = options.corpus();
        recipes.forEach(recipe -> warmUp(recipe, corpus));
        List<Outcome> outcomes =
                recipes.stream().map(recipe -> measure(recipe, corpus)).toList();
        PrintWriter out = spec.commandLine().getOut();
        out.println("precision  validation loss  steps/s  speed  peak MiB  memory");
        Outcome base = outcomes.getFirst();
        for (Outcome outcome : outcomes) {
            out.printf(
                    Locale.ROOT,
                    "%-9s  %15.4f  %7.1f  %4.2fx  %8.1f  %5.2fx%n",
                    outcome.precision(),
                    outcome.validationLoss(),
                    outcome.stepsPerSecond(),
                    outcome.stepsPerSecond() / base.stepsPerSecond(),
                    outcome.peakMebibytes(),
                    outcome.peakMebibytes() / base.peakMebibytes());
        }
        Plots.comparison(plot, outcomes);
        out.println("plot: " + plot);
        return 0;
    }

    /** Vector code is slow until the JIT has compiled it, and the first run would pay for all three. */
    private void warmUp(Recipe recipe, Corpus corpus) {
        int steps = Math.min(options.steps, WARM_UP_STEPS);
        try (TrainingRun run = new TrainingRun(recipe, corpus);
                ProgressBar bar = Progress.bar("warming up " + recipe.precisionName(), steps)) {
            while (run.steps() < steps) {
                run.step();
                bar.step();
            }
        }
    }

    private Outcome measure(Recipe recipe, Corpus corpus) {
        Memory.resetPeak();
        try (TrainingRun run = new TrainingRun(recipe, corpus)) {
            double speed = run.train(options.steps, () -> false);
            double peak = (double) Memory.peakBytes() / (1 << 20);
            return new Outcome(recipe.precisionName(), run.losses(), run.validationLoss(), speed, peak);
        }
    }
}
