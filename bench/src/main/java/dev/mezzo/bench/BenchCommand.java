package dev.mezzo.bench;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.Threads;
import dev.mezzo.tensor.MemoryScope;
import java.io.IOException;
import java.nio.file.FileSystems;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import org.openjdk.jmh.runner.RunnerException;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** The {@code mezzo bench} command. */
@Command(name = "mezzo bench", description = "Times Mezzo with JMH, alone or in turns with PyTorch, OpenBLAS and ND4J.")
public final class BenchCommand implements Callable<Integer> {
    private static final int TURNS = 3;

    /** Lets a library's threads stop spinning before the next one is timed. */
    private static final long PAUSE_MILLIS = 30;

    @Parameters(paramLabel = "PATTERN", defaultValue = "*", description = "Globs over case names, such as 'cast/*'.")
    List<String> patterns;

    @Option(names = "--threads", paramLabel = "N", description = "Default: ${DEFAULT-VALUE}.")
    int threads = 1;

    @Option(names = "--seconds", paramLabel = "S", description = "Per case and library. Default: ${DEFAULT-VALUE}.")
    double seconds = 0.45;

    @Option(names = "--peer", paramLabel = "PYTHON", description = "A Python that has PyTorch.")
    @Nullable
    Path python;

    @Option(names = "--json", description = "Prints one JSON line per case.")
    boolean json;

    @Option(names = "--plot", paramLabel = "FILE.png", description = "Plots the ratios to PyTorch.")
    @Nullable
    Path plot;

    @Option(names = "--cold", description = "Shows only the GPT's first steps in a fresh JVM, and its memory.")
    boolean cold;

    @Option(
            names = {"-h", "--help"},
            usageHelp = true,
            description = "Shows this help.")
    boolean help;

    private BenchCommand() {}

    public static void main(String[] arguments) {
        System.exit(new CommandLine(new BenchCommand())
                .setExecutionExceptionHandler((failure, command, _) -> {
                    command.getErr().println("mezzo bench: " + failure.getMessage());
                    return 1;
                })
                .execute(arguments));
    }

    @Override
    public Integer call() throws IOException, RunnerException, InterruptedException {
        Threads.setCount(threads);
        if (cold) {
            timeFirstSteps();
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
            if (python != null) {
                Path folder = Path.of(System.getProperty("mezzo.bench.folder", "bench"));
                peers.add(Peer.pytorch(python, folder, threads));
                peers.add(Peer.onJvm("OpenBLAS", folder, threads));
                peers.add(Peer.onJvm("ND4J", folder, threads));
            }
            WarmUp.everyKernel();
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
        if (!json && !peers.isEmpty()) {
            System.out.print("\n" + new Summary(measurements).table());
        }
        if (plot != null) {
            new Summary(measurements).plot(plot, threads);
        }
    }

    /** The libraries take turns, so that a slow spell of the machine falls on all; each one's median turn counts. */
    private Measurement measure(Case subject, List<Peer> peers)
            throws IOException, RunnerException, InterruptedException {
        double[][] times = new double[1 + peers.size()][TURNS];
        try (var _ = MemoryScope.open()) {
            Runnable call = subject.setup().get();
            WarmUp.untilCompiled(call);
            for (int turn = 0; turn < TURNS; turn++) {
                times[0][turn] = CaseBenchmark.time(call, seconds / TURNS);
                for (int i = 0; i < peers.size(); i++) {
                    // A case that takes a peer over a second is timed once.
                    boolean settled = turn > 0 && !(times[i + 1][0] < 1);
                    Thread.sleep(settled ? 0 : PAUSE_MILLIS);
                    times[i + 1][turn] =
                            settled ? times[i + 1][0] : peers.get(i).time(subject.name(), seconds / TURNS);
                }
            }
        }
        List<Double> medians = Arrays.stream(times)
                .map(turns -> Arrays.stream(turns).sorted().toArray()[TURNS / 2])
                .toList();
        return new Measurement(subject, medians.getFirst(), medians.subList(1, medians.size()));
    }

    private static void timeFirstSteps() {
        Runnable step = Steps.gpt(DType.BF16, 8);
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
        for (DType precision : List.of(DType.F32, DType.BF16, DType.F16)) {
            System.out.printf(
                    Locale.ROOT,
                    "held for backward in %s: %.1f MiB%n",
                    precision,
                    (double) Footprint.heldForBackward(Steps.GPT, precision, 8) / (1 << 20));
        }
    }
}
