package dev.mezzo.kernels;

import dev.mezzo.kernels.internal.parallel.Workers;

/**
 * How many threads share a large operation. The setting holds for the whole JVM. It changes no result on
 * {@link Backend#JAVA}; with oneDNN, the last bits of a product can depend on it.
 */
public final class Threads {
    private static final int LIMIT = 1024;

    private Threads() {}

    /** Returns the number of threads, the caller's included. It starts as the number of processors. */
    public static int count() {
        return Workers.threads();
    }

    /** Sets the number of threads, from 1 to 1024. With 1, everything runs on the caller. */
    public static void setCount(int count) {
        if (count < 1 || count > LIMIT) {
            throw new IllegalArgumentException("threads: cannot use %d; choose from 1 to %d".formatted(count, LIMIT));
        }
        Workers.setThreads(count);
    }
}
