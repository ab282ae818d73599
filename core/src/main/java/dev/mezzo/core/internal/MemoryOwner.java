package dev.mezzo.core.internal;

import org.jspecify.annotations.Nullable;

/**
 * Who keeps some storage in use, so that a garbage collection would not free it. Storage without a lasting owner is
 * <em>unscoped</em>, and may be garbage.
 */
public final class MemoryOwner {
    /** Owns a kernel's scratch memory, which is always released. */
    public static final MemoryOwner KERNEL = new MemoryOwner(null);

    /** Owns parameters, buffers, their gradients and optimizer state. They are garbage only when a model is dropped. */
    public static final MemoryOwner MODEL = new MemoryOwner(null);

    private final @Nullable Thread thread;
    private volatile boolean ended;

    private MemoryOwner(@Nullable Thread thread) {
        this.thread = thread;
    }

    /**
     * Returns the owner for a thread's outermost memory scope. It lasts until {@link #end}, or until the thread does.
     */
    public static MemoryOwner ofScope() {
        return new MemoryOwner(Thread.currentThread());
    }

    public void end() {
        ended = true;
    }

    boolean lasts() {
        return !ended && (thread == null || thread.isAlive());
    }
}
