package dev.mezzo.cli.train;

import dev.mezzo.amp.Policy;
import dev.mezzo.cli.console.Flags;
import dev.mezzo.cli.console.Outcome;
import dev.mezzo.cli.console.OutputOptions;
import dev.mezzo.cli.console.Plots;
import dev.mezzo.cli.console.PolicyOption;
import dev.mezzo.cli.console.Progress;
import dev.mezzo.cli.console.Terminal;
import dev.mezzo.core.DType;
import dev.mezzo.core.Memory;
import dev.mezzo.io.Output;
import dev.mezzo.models.Savings;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.util.ArrayList;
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
        description =
                "Trains the GPT in f32, bf16, f16 and int8 and with each way to save memory, and shows loss, speed and memory.",
        sortOptions = false)
public final class CompareCommand implements Callable<Integer> {
    private static final int WARM_UP_STEPS = 40;

    private record Variant(String name, GptRecipe recipe, Savings savings) {}

    @Spec
    CommandSpec spec;

    @Mixin
    TrainingOptions options;

    @Option(names = "--plot", paramLabel = "FILE.png", description = "Where to draw the comparison" + Flags.DEFAULT)
    Path plot = Path.of("compare.png");

    @Mixin
    PolicyOption policy;

    @Mixin
    OutputOptions outputs;

    @Override
    public Integer call() throws IOException {
        options.apply();
        Output plotFile = outputs.plot(plot, options.file, policy.file());
        List<Variant> variants = new ArrayList<>();
        Flags.PRECISIONS.stream()
                .map(options::recipe)
                .forEach(recipe -> variants.add(new Variant(recipe.precisionName(), recipe, Savings.NONE)));
        GptRecipe bf16 = options.recipe(DType.BF16);
        variants.add(new Variant("bf16+act", bf16, new Savings(true, 32, false)));
        variants.add(new Variant("bf16+opt", bf16, new Savings(false, 8, false)));
        variants.add(new Variant("bf16+rec", bf16, new Savings(false, 32, true)));
        variants.add(new Variant("bf16+all", bf16, new Savings(true, 8, true)));
        Corpus corpus = options.corpus();
        Policy rules = policy.forTraining();
        variants.forEach(variant -> warmUp(variant, rules, corpus));
        List<Outcome> outcomes = variants.stream()
                .map(variant -> measure(variant, rules, corpus))
                .toList();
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
        out.println(
                "+act is --activations e4m3, +opt is --optimizer-bits 8, +rec is --recompute, and +all is the three together.");
        Plots.comparison(plotFile, outcomes);
        Terminal.of(spec).result("plot: %s", plot);
        return 0;
    }

    /** Vector code is slow until the JIT has compiled it, and the first run would pay for all. */
    private void warmUp(Variant variant, Policy rules, Corpus corpus) {
        int steps = Math.min(options.steps, WARM_UP_STEPS);
        try (TrainingRun run = new TrainingRun(variant.recipe, variant.savings, rules, corpus);
                ProgressBar bar = Progress.bar("warming up " + variant.name, steps)) {
            while (run.steps() < steps) {
                run.step();
                bar.step();
            }
        }
    }

    private Outcome measure(Variant variant, Policy rules, Corpus corpus) {
        Memory.resetPeak();
        try (TrainingRun run = new TrainingRun(variant.recipe, variant.savings, rules, corpus)) {
            double speed = run.train(options.steps, () -> false);
            double peak = (double) Memory.peakBytes() / (1 << 20);
            return new Outcome(variant.name, run.losses(), run.validationLoss(), speed, peak);
        }
    }
}
