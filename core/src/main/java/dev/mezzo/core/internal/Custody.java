package dev.mezzo.core.internal;

import org.jspecify.annotations.Nullable;

/**
 * A stretch of code that releases what it allocates, or keeps it reachable: a thread's outermost memory scope. Until it
 * ends, a garbage collection would free none of that. Whatever outlives it is <em>unscoped</em>.
 */
public final class Custody {
    /** That of a kernel's scratch memory, which is always released. */
    public static final Custody ENDLESS = new Custody(null);

    private final @Nullable Thread thread;
    private volatile boolean ended;

    private Custody(@Nullable Thread thread) {
        this.thread = thread;
    }

    /** Begins one that lasts until {@link #end}, or until this thread does. */
    public static Custody begin() {
        return new Custody(Thread.currentThread());
    }

    public void end() {
        ended = true;
    }

    boolean lasts() {
        return !ended && (thread == null || thread.isAlive());
    }
}
