package dev.mezzo.cli.pretrained;

import dev.mezzo.amp.Autocast;
import dev.mezzo.amp.Policy;
import dev.mezzo.amp.search.PolicySearch;
import dev.mezzo.cli.console.Flags;
import dev.mezzo.cli.console.OutputOptions;
import dev.mezzo.cli.console.Plots;
import dev.mezzo.cli.console.Progress;
import dev.mezzo.cli.console.Terminal;
import dev.mezzo.cli.input.InputOptions;
import dev.mezzo.core.DType;
import dev.mezzo.io.Output;
import dev.mezzo.kernels.Threads;
import dev.mezzo.models.Classifier;
import dev.mezzo.models.Hub;
import dev.mezzo.models.LoadOptions;
import dev.mezzo.nn.Calibration;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.text.Tokenizer;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Callable;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import me.tongfei.progressbar.ProgressBar;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

@Command(
        name = "tune",
        description = "Finds the cheapest precision and weight formats that keep a model within a tolerance.",
        sortOptions = false)
public final class TuneCommand implements Callable<Integer> {
    /** The search holds back one of them. */
    private static final int SAMPLES = 4;

    private static final int TIMED_TURNS = 9;
    private static final int TOKENS_TO_LABEL = 16_384;
    private static final double MEBIBYTE = 1 << 20;

    @Spec
    CommandSpec spec;

    @Parameters(index = "0", paramLabel = "MODEL", description = ModelOptions.MODEL_HELP)
    String name;

    @Parameters(
            index = "1",
            paramLabel = "TEXTS",
            description = "Texts like those that the model will get. " + InputOptions.TEXTS_HELP)
    Path file;

    @Option(
            names = "--tolerance",
            required = true,
            paramLabel = "T",
            description = "The relative L2 error of the outputs that is allowed, such as 0.05.")
    double tolerance;

    @Option(names = "--save", required = true, paramLabel = "FILE", description = "Gets the policy, for --policy.")
    Path save;

    @Option(
            names = "--precision",
            split = ",",
            paramLabel = Flags.PRECISION_NAMES,
            description = "The dtypes that autocast may compute in. Default: bf16, or with --weights f32.")
    List<DType> precisions = new ArrayList<>();

    @Option(
            names = "--weights",
            split = ",",
            paramLabel = Flags.FORMATS,
            description = "The formats that a weight may have. Default: none.")
    List<ScaledFormat> formats = new ArrayList<>();

    @Option(
            names = "--calibrate",
            negatable = true,
            description =
                    "Chooses the weights' codes to suit TEXTS, by GPTQ. Default: on if int4 is among the formats.")
    @Nullable
    Boolean calibrate;

    @Option(
            names = "--plot",
            paramLabel = "FILE.png",
            description = "Draws the error by layer, and size against error.")
    @Nullable
    Path plot;

    @Option(names = "--for", paramLabel = "embed|predict|generate", description = Workload.Use.HELP)
    Workload.@Nullable Use use;

    @Option(
            names = "--tokens",
            paramLabel = "N",
            description = "About how many tokens of TEXTS are used" + Flags.DEFAULT)
    int tokens = 1024;

    @Option(names = "--budget", paramLabel = "N", description = "How often the model may run on them" + Flags.DEFAULT)
    int budget = 300;

    @Option(names = "--threads", paramLabel = "N", description = Flags.THREADS_HELP)
    int threads = Threads.count();

    @Mixin
    OutputOptions outputs;

    @Mixin
    InputOptions input;

    @Override
    public Integer call() throws IOException {
        checkFlags();
        Threads.setCount(threads);
        Path folder = Hub.find(name);
        Output policyFile = outputs.policy(save, file, folder);
        Output plotFile = plot == null ? null : outputs.plot(plot, file, folder, save);
        SampleTexts lines = SampleTexts.read(file, input, Terminal.of(spec));
        if (lines.size() < 2) {
            throw new IOException(
                    "%s has fewer than two different texts, and one is held back to check on; pass a file with one text on each line"
                            .formatted(file));
        }
        Workload.Use chosen = use == null ? Workload.Use.of(folder) : use;
        Workload before = Workload.load(chosen, folder, LoadOptions.DEFAULT, tokens / SAMPLES);
        try {
            Tokenizer tokenizer = before.model().tokenizer();
            List<String> texts = lines.first(tokenizer, tokens, tokens / SAMPLES);
            // Calibrating on the texts that are measured would flatter the result, so a small file gives up the last
            // share.
            List<String> measured =
                    texts.size() < lines.size() ? texts : samples(texts).getLast();
            List<String> toCalibrate = lines.toCalibrate(tokenizer, measured);
            PolicySearch.Result found = search(before, texts, calibration(before, toCalibrate));
            if (found.fits()) {
                policyFile.write(found.policy().toText().getBytes(StandardCharsets.UTF_8));
            }
            if (plotFile != null) {
                Plots.tuning(plotFile, found, tolerance);
            }
            if (!found.fits()) {
                throw new IllegalArgumentException(found.toString());
            }
            Workload after = Workload.load(chosen, folder, LoadOptions.DEFAULT, tokens / SAMPLES);
            try {
                Workload tuned = after.tuned(found.policy(), calibration(after, toCalibrate));
                report(found, rates(before, tuned, found.policy(), texts), before.unit());
                if (before.model() instanceof Classifier wide && after.model() instanceof Classifier narrow) {
                    reportLabels(
                            wide, narrow, found.policy(), lines.first(tokenizer, TOKENS_TO_LABEL, TOKENS_TO_LABEL));
                }
                Terminal.of(spec).result("policy: %s", save);
                if (found.policy().needsCalibration()) {
                    Terminal.of(spec)
                            .result(
                                    "to write the tuned model: mezzo convert %s OUT --policy %s --calibrate %s%s",
                                    name,
                                    save,
                                    file,
                                    use == null ? "" : " --for " + use.name().toLowerCase(Locale.ROOT));
                }
            } finally {
                after.model().free();
            }
        } finally {
            before.model().free();
        }
        return 0;
    }

    private void checkFlags() {
        precisions.forEach(Flags::requirePrecision);
        Flags.requireWithin("--tolerance", tolerance, 0, 1);
        Flags.requireWithin("--tokens", tokens, 16, 1_000_000);
        Flags.requireWithin("--budget", budget, 20, 1_000_000);
        if (formats.isEmpty() && !precisions.isEmpty() && precisions.stream().allMatch(DType.F32::equals)) {
            throw new IllegalArgumentException(
                    "--precision f32 leaves nothing to lower; add --weights, as in --weights int8,int4");
        }
    }

    private Calibration calibration(Workload job, List<String> texts) {
        boolean calibrates = calibrate == null ? formats.contains(ScaledFormat.INT4) : calibrate;
        return calibrates && !formats.isEmpty() ? job.model().calibration(texts) : Calibration.NONE;
    }

    private static List<List<String>> samples(List<String> texts) {
        int count = Math.min(SAMPLES, texts.size());
        return IntStream.range(0, count)
                .mapToObj(i -> texts.subList(i * texts.size() / count, (i + 1) * texts.size() / count))
                .toList();
    }

    private PolicySearch.Result search(Workload job, List<String> texts, Calibration calibration) {
        List<DType> allowed = precisions.isEmpty() && formats.isEmpty() ? List.of(DType.BF16) : precisions;
        try (ProgressBar bar = Progress.bar("tune", budget)) {
            PolicySearch.Result found = PolicySearch.of(job.model(), samples(texts), job.outputs())
                    .withCalibration(calibration)
                    .withPrecisions(allowed.toArray(DType[]::new))
                    .withWeights(formats.toArray(ScaledFormat[]::new))
                    .withBudget(budget)
                    .withProgress(bar::stepTo)
                    .within(tolerance);
            bar.maxHint(found.runs());
            return found;
        }
    }

    /** The two take turns, so that a slow spell falls on both, and each is warmed up first. Returns their medians. */
    private static double[] rates(Workload before, Workload after, Policy policy, List<String> texts) {
        before.model().warmUp();
        try (var _ = Autocast.to(policy)) {
            after.model().warmUp();
        }
        double[][] turns = new double[2][TIMED_TURNS];
        for (int turn = 0; turn < TIMED_TURNS; turn++) {
            turns[0][turn] = before.rate(texts);
            turns[1][turn] = after.rate(texts);
        }
        return Stream.of(turns)
                .mapToDouble(rates -> DoubleStream.of(rates).sorted().toArray()[TIMED_TURNS / 2])
                .toArray();
    }

    private void report(PolicySearch.Result found, double[] rates, String unit) {
        Terminal terminal = Terminal.of(spec);
        List<PolicySearch.Decision> exceptions = found.decisions().stream()
                .filter(decision -> decision.exception().isPresent())
                .toList();
        exceptions.forEach(exception -> terminal.result("%s", exception));
        terminal.result(
                "%d exceptions among %d choices, found in %d runs%n",
                exceptions.size(), found.decisions().size(), found.runs());
        String row = "%-6s  %8.4f  %9.4f  %11.1f  %12.0f%%  %9.1f";
        terminal.result(
                "%-6s  %8s  %9s  %11s  %13s  %9s", "", "error", "held back", "weights MiB", "low products", unit);
        terminal.result(row, "before", 0.0, 0.0, (double) found.bytesBefore() / MEBIBYTE, 0.0, rates[0]);
        terminal.result(
                row,
                "after",
                found.error(),
                found.heldBackError(),
                (double) found.bytesAfter() / MEBIBYTE,
                100 * found.lowShare(),
                rates[1]);
    }

    private void reportLabels(Classifier wide, Classifier narrow, Policy policy, List<String> texts) {
        float[][] before = wide.probabilities(texts);
        try (var _ = MemoryScope.open();
                var _ = Autocast.to(policy)) {
            Tensor changed = Workload.matrix(narrow.probabilities(texts))
                    .argmax(1)
                    .ne(Workload.matrix(before).argmax(1));
            Terminal.of(spec)
                    .result(
                            "labels: %d of %d texts get another one",
                            (long) changed.sum().item(), texts.size());
        }
    }
}
