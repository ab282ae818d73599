package dev.mezzo.core.internal;

import java.util.concurrent.atomic.AtomicLong;

/** A logical clock, which orders allocations, writes in place and recorded operations across all threads. */
public final class Clock {
    private static final AtomicLong TIME = new AtomicLong();

    private Clock() {}

    /** Returns a time that is later than any returned before. */
    public static long tick() {
        return TIME.incrementAndGet();
    }

    static long now() {
        return TIME.get();
    }
}
