package dev.mezzo.bench;

import dev.mezzo.tensor.MemoryScope;
import java.lang.management.CompilationMXBean;
import java.lang.management.ManagementFactory;

/** Brings the JVM to the state that a long-running program has. */
final class WarmUp {
    private static final CompilationMXBean COMPILER = ManagementFactory.getCompilationMXBean();
    private static final long ROUND_NANOS = 100_000_000;
    private static final int QUIET_ROUNDS = 3;
    private static final int MOST_ROUNDS = 30;

    private WarmUp() {}

    /** Runs every kernel in every dtype, so that no case profits from a profile that knows only its own. */
    static void everyKernel() {
        for (Case subject : Cases.all()) {
            if (subject.name().matches(".*/64K|matmul/\\w+/256|step/.*")) {
                try (var _ = MemoryScope.open()) {
                    compiled(subject);
                }
            }
        }
    }

    /** Returns a case's call, once several rounds of it have passed with next to no compilation. */
    static Runnable compiled(Case subject) {
        Runnable call = subject.setup().get();
        for (int round = 0, quiet = 0; round < MOST_ROUNDS && quiet < QUIET_ROUNDS; round++) {
            long before = COMPILER.getTotalCompilationTime();
            runFor(call);
            quiet = COMPILER.getTotalCompilationTime() - before < 10 ? quiet + 1 : 0;
        }
        return call;
    }

    private static void runFor(Runnable call) {
        long start = System.nanoTime();
        do {
            call.run();
        } while (System.nanoTime() - start < ROUND_NANOS);
    }
}
