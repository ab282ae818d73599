package dev.mezzo.bench;

import com.sun.management.ThreadMXBean;
import dev.mezzo.tensor.MemoryScope;
import java.lang.management.CompilationMXBean;
import java.lang.management.ManagementFactory;

/** Brings the JVM to the state that a long-running program has. */
final class WarmUp {
    private static final CompilationMXBean COMPILER = ManagementFactory.getCompilationMXBean();
    private static final ThreadMXBean THREADS = ManagementFactory.getPlatformMXBean(ThreadMXBean.class);
    private static final int QUIET_ROUNDS = 3;
    private static final long MOST_NANOS = 15_000_000_000L;

    /** After this long, only a vector loop that is not yet compiled is waited for. */
    private static final long USUAL_NANOS = 4_000_000_000L;

    /** A vector loop that is not yet compiled allocates all the time, and at least this many bytes in each call. */
    private static final long UNCOMPILED_BYTES = 1 << 20;

    private WarmUp() {}

    /** Runs every kernel in every dtype, so that no case profits from a profile that knows only its own. */
    static void everyKernel() {
        for (Case subject : Cases.all()) {
            if (subject.name().matches(".*/64K|matmul/b?f\\d+/256|step/(mlp|gpt)/.*")) {
                try (var _ = MemoryScope.open()) {
                    compiled(subject, 0.1);
                }
            }
        }
    }

    /** Returns a case's call, once several rounds of it have passed with next to no compilation. */
    static Runnable compiled(Case subject, double roundSeconds) {
        Runnable call = subject.setup().get();
        call.run();
        long start = System.nanoTime();
        for (int quiet = 0; quiet < QUIET_ROUNDS && System.nanoTime() - start < MOST_NANOS; ) {
            quiet = isQuiet(call, roundSeconds, System.nanoTime() - start > USUAL_NANOS) ? quiet + 1 : 0;
        }
        return call;
    }

    private static boolean isQuiet(Runnable call, double seconds, boolean late) {
        long compiling = COMPILER.getTotalCompilationTime();
        long allocated = THREADS.getCurrentThreadAllocatedBytes();
        long start = System.nanoTime();
        long calls = 0;
        do {
            call.run();
            calls++;
        } while ((double) (System.nanoTime() - start) < seconds * 1e9);
        long bytes = THREADS.getCurrentThreadAllocatedBytes() - allocated;
        boolean boxes = bytes > calls * UNCOMPILED_BYTES && bytes > (System.nanoTime() - start) / 4;
        return !boxes && (late || COMPILER.getTotalCompilationTime() - compiling < 10);
    }
}
