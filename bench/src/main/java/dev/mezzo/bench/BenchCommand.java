package dev.mezzo.bench;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.Backend;
import dev.mezzo.kernels.Threads;
import dev.mezzo.tensor.MemoryScope;
import java.io.IOException;
import java.nio.file.FileSystems;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import org.openjdk.jmh.runner.RunnerException;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** The {@code mezzo bench} command. */
@Command(name = "mezzo bench", description = "Times Mezzo with JMH, alone or in turns with other libraries.")
public final class BenchCommand implements Callable<Integer> {
    private static final int TURNS = 5;
    private static final Path FOLDER = Path.of(System.getProperty("mezzo.bench.folder", "bench"));
    private static final String ONLY_PYTORCH =
            "(op|step|tenfold|conv|depthwise|attention|minilm|llama|qwen|auto|fused|scaled)/.*";

    /** These use many kernels by themselves. */
    private static final String WHOLE_MODELS = "(minilm|llama|qwen|step|tenfold)/.*";

    /** Lets a library's threads stop spinning before the next one is timed. */
    private static final long PAUSE_MILLIS = 20;

    @Parameters(paramLabel = "PATTERN", defaultValue = "*", description = "Globs over case names, such as 'cast/*'.")
    List<String> patterns;

    @Option(names = "--threads", paramLabel = "N", description = "Default: ${DEFAULT-VALUE}.")
    int threads = 1;

    @Option(names = "--backend", paramLabel = "java|onednn|auto", description = "Default: auto.")
    Backend backend = Backend.AUTO;

    @Option(names = "--seconds", paramLabel = "S", description = "Per case and library. Default: ${DEFAULT-VALUE}.")
    double seconds = 0.5;

    @Option(names = "--peer", paramLabel = "PYTHON", description = "A Python that has PyTorch.")
    @Nullable
    Path python;

    @Option(names = "--llama-bench", paramLabel = "FILE", description = "llama.cpp's program of that name, as a peer.")
    @Nullable
    Path llamaBench;

    @Option(names = "--onnx", description = "Takes ONNX Runtime as a peer.")
    boolean onnx;

    @Option(names = "--json", description = "Prints one JSON line per case.")
    boolean json;

    @Option(names = "--plot", paramLabel = "FILE.png", description = "Plots the ratios to PyTorch.")
    @Nullable
    Path plot;

    @Option(names = "--cold", description = "Shows only the GPT's first steps in a fresh JVM.")
    boolean cold;

    @Option(names = "--memory", description = "Shows only the memory that training steps hold for backward.")
    boolean memory;

    @Option(
            names = {"-h", "--help"},
            usageHelp = true,
            description = "Shows this help.")
    boolean help;

    private BenchCommand() {}

    public static void main(String[] arguments) {
        System.exit(new CommandLine(new BenchCommand())
                .setCaseInsensitiveEnumValuesAllowed(true)
                .setExecutionExceptionHandler((failure, command, _) -> {
                    command.getErr().println("mezzo bench: " + failure.getMessage());
                    return 1;
                })
                .execute(arguments));
    }

    @Override
    public Integer call() throws IOException, RunnerException, InterruptedException {
        Threads.setCount(threads);
        Backend.choose(backend);
        if (cold) {
            timeFirstSteps();
            return 0;
        }
        if (memory) {
            try (ScriptedPeer pytorch = python == null ? null : ScriptedPeer.pytorch(python, FOLDER, threads)) {
                Footprints.print(pytorch);
            }
            return 0;
        }
        List<Case> chosen = Cases.all().stream().filter(this::matches).toList();
        if (chosen.isEmpty() || !(seconds > 0) || (plot != null && python == null)) {
            throw new IllegalArgumentException(
                    "needs a pattern that matches a case (such as 'matmul/*'; got %s),".formatted(patterns)
                            + " positive --seconds, and --peer if there is --plot");
        }
        List<Peer> peers = new ArrayList<>();
        try {

            if (llamaBench != null) {
                peers.add(new LlamaCpp(llamaBench, threads, TURNS));
            }
            if (onnx) {
                peers.add(ScriptedPeer.onJvm(Summary.ONNX, FOLDER, threads));
            }
            if (python != null) {
                peers.add(ScriptedPeer.pytorch(python, FOLDER, threads));
                if (chosen.stream().anyMatch(subject -> !subject.name().matches(ONLY_PYTORCH))) {
                    peers.add(ScriptedPeer.onJvm("OpenBLAS", FOLDER, threads));
                    peers.add(ScriptedPeer.onJvm("ND4J", FOLDER, threads));
                }
            }
            if (chosen.stream().anyMatch(subject -> !subject.name().matches(WHOLE_MODELS))) {
                WarmUp.everyKernel();
            }
            report(chosen, peers);
        } finally {
            peers.forEach(Peer::close);
        }
        return 0;
    }

    private boolean matches(Case candidate) {
        // Without its slashes a name is one path element, so that a star crosses them.
        Path name = Path.of(candidate.name().replace('/', '_'));
        return patterns.stream()
                .anyMatch(pattern -> FileSystems.getDefault()
                        .getPathMatcher("glob:" + pattern.replace('/', '_'))
                        .matches(name));
    }

    private void report(List<Case> chosen, List<Peer> peers) throws IOException, RunnerException, InterruptedException {
        if (!json) {
            System.out.println(Measurement.heading(peers));
        }
        List<Measurement> measurements = new ArrayList<>();
        for (Case subject : chosen) {
            measurements.add(measure(subject, peers));
            System.out.println(
                    json
                            ? measurements.getLast().json()
                            : measurements.getLast().row());
        }
        if (!json) {
            System.out.print(new Summary(measurements).table());
        }
        if (plot != null) {
            new Summary(measurements).plot(plot, threads);
        }
    }

    /** The contenders take turns, so that a slow spell of the machine falls on all. */
    private Measurement measure(Case subject, List<Peer> peers)
            throws IOException, RunnerException, InterruptedException {
        List<Double> rates = new ArrayList<>();
        List<Double> baselineRates = new ArrayList<>();
        Map<String, List<Double>> peerRates = new LinkedHashMap<>();
        try (var _ = MemoryScope.open()) {
            Case baseline = subject.baseline();
            Runnable call = WarmUp.compiled(subject, seconds / TURNS);
            Runnable baselineCall = baseline == null ? call : WarmUp.compiled(baseline, seconds / TURNS);
            for (int turn = 0; turn < TURNS; turn++) {
                baselineRates.add(
                        baseline == null
                                ? Double.NaN
                                : baseline.work() / CaseBenchmark.time(baselineCall, seconds / TURNS));
                rates.add(subject.work() / CaseBenchmark.time(call, seconds / TURNS));
                for (Peer peer : peers) {
                    List<Double> earlier = peerRates.computeIfAbsent(peer.name(), _ -> new ArrayList<>());
                    earlier.add(nextRate(peer, subject, earlier));
                }
            }
        }
        return new Measurement(subject, rates, baselineRates, peerRates);
    }

    private double nextRate(Peer peer, Case subject, List<Double> earlier) throws IOException, InterruptedException {
        // A peer that lacks the case, or takes over two seconds for it, is asked once.
        if (!earlier.isEmpty() && !(subject.work() / earlier.getFirst() < 2)) {
            return earlier.getFirst();
        }
        pause();
        double rate = subject.work() / peer.time(subject.name(), seconds / TURNS);
        pause();
        return rate;
    }

    private void pause() throws InterruptedException {
        Thread.sleep(threads > 1 ? PAUSE_MILLIS : 0);
    }

    private static void timeFirstSteps() {
        Runnable step = Training.gpt(Training.GPT, 8).step(DType.BF16);
        double[] millis = new double[60];
        for (int i = 0; i < millis.length; i++) {
            long start = System.nanoTime();
            step.run();
            millis[i] = (double) (System.nanoTime() - start) / 1e6;
        }
        for (int i = 0; i < 10; i++) {
            System.out.printf(Locale.ROOT, "step %2d  %6.0f ms%n", i + 1, millis[i]);
        }
        System.out.printf(
                Locale.ROOT,
                "steady   %6.0f ms%n",
                Arrays.stream(millis, 40, 60).sorted().toArray()[10]);
    }
}
