package dev.mezzo.peers;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.locks.LockSupport;

/** Answers each line of input, a case's name and a budget in seconds, with the median seconds per call or NaN. */
public final class PeerMain {
    private PeerMain() {}

    public static void main(String[] arguments) {
        for (String line = IO.readln(); line != null; line = IO.readln()) {
            int space = line.indexOf(' ');
            List<String> name = List.of(line.substring(0, space).split("/", -1));
            double budget = Double.parseDouble(line.substring(space + 1));
            Optional<Runnable> call = switch (arguments[0]) {
                case "OpenBLAS" -> OpenBlas.call(name);
                case "ND4J" -> Nd4jCases.call(name);
                default -> OnnxRuntimeCases.call(name, Integer.parseInt(arguments[1]));
            };
            IO.println(call.map(run -> medianSeconds(run, budget)).orElse(Double.NaN));
        }
    }

    private static double medianSeconds(Runnable call, double budget) {
        call.run();
        List<Double> samples = new ArrayList<>();
        long end = System.nanoTime() + (long) (budget * 1e9);
        while (samples.size() < 3 || System.nanoTime() < end) {
            long start = System.nanoTime();
            call.run();
            samples.add((double) (System.nanoTime() - start) / 1e9);
        }
        samples.sort(null);
        // OpenBLAS's threads spin for a tenth of a second after a call, which would slow whoever is timed next.
        LockSupport.parkNanos(120_000_000);
        return samples.get(samples.size() / 2);
    }
}
