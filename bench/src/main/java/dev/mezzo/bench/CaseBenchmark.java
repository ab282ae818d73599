package dev.mezzo.bench;

import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.runner.Runner;
import org.openjdk.jmh.runner.RunnerException;
import org.openjdk.jmh.runner.options.OptionsBuilder;
import org.openjdk.jmh.runner.options.TimeValue;
import org.openjdk.jmh.runner.options.VerboseMode;

/** Times a call with JMH. It does not fork: the figures must hold in a JVM that has run every other kernel too. */
@State(Scope.Benchmark)
public class CaseBenchmark {
    private static final int MOST_ITERATIONS = 5;

    private static volatile Runnable measured = () -> {};

    private final Runnable call = measured;

    /** JMH makes the instance. */
    public CaseBenchmark() {}

    @Benchmark
    public void call() {
        call.run();
    }

    /** Returns the median seconds per call, over iterations that take about {@code seconds} together. A call that takes longer is made once. */
    static double time(Runnable call, double seconds) throws RunnerException {
        long start = System.nanoTime();
        call.run();
        double once = (double) (System.nanoTime() - start) / 1e9;
        if (once >= seconds) {
            return once;
        }
        int iterations = Math.clamp((long) (seconds / once), 1, MOST_ITERATIONS);
        measured = call;
        try {
            return new Runner(new OptionsBuilder()
                            .include(CaseBenchmark.class.getName())
                            .forks(0)
                            .mode(Mode.AverageTime)
                            .timeUnit(TimeUnit.SECONDS)
                            .warmupIterations(0)
                            .measurementIterations(iterations)
                            .measurementTime(TimeValue.microseconds((long) (1e6 * seconds / iterations)))
                            .shouldFailOnError(true)
                            .verbosity(VerboseMode.SILENT)
                            .build())
                    .runSingle()
                    .getPrimaryResult()
                    .getStatistics()
                    .getPercentile(50);
        } finally {
            measured = () -> {};
        }
    }
}
