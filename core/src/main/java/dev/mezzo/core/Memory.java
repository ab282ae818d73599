package dev.mezzo.core;

import dev.mezzo.core.internal.Allocator;
import dev.mezzo.core.internal.Debugging;

/** Counters and a limit for the off-heap memory that the tensors of this JVM hold. */
public final class Memory {
    private Memory() {}

    /** Returns the bytes that tensors and autograd hold now. */
    public static long liveBytes() {
        return Allocator.SHARED.liveBytes();
    }

    /** Returns the most that {@link #liveBytes} has been since the start, or since {@link #resetPeak}. */
    public static long peakBytes() {
        return Allocator.SHARED.peakBytes();
    }

    /** Starts {@link #peakBytes} again from what is live now. */
    public static void resetPeak() {
        Allocator.SHARED.resetPeak();
    }

    /** Returns the bytes that were freed and are kept for reuse. Ten to twenty idle seconds return them to the system. */
    public static long pooledBytes() {
        return Allocator.SHARED.pooledBytes();
    }

    /** Frees the tensors that nothing refers to any more, and returns all pooled bytes to the system now. */
    public static void trim() {
        Allocator.SHARED.trim();
    }

    /** Returns the limit on live bytes: the memory of the machine or container, unless a lower one was set. */
    public static long limit() {
        return Allocator.SHARED.limit();
    }

    /** Limits the live bytes; an allocation beyond the limit throws {@link MemoryLimitException}. */
    public static void setLimit(long bytes) {
        if (bytes < 0) {
            throw new IllegalArgumentException("setLimit: %d bytes is negative; pass 0 or more".formatted(bytes));
        }
        Allocator.SHARED.setLimit(bytes);
    }

    /**
     * Allows or forbids Mezzo's calls of {@link System#gc}, by which it frees dropped tensors that are in no scope. They
     * are allowed at first. Without them, such tensors stay live until the JVM collects for reasons of its own, even
     * at the {@linkplain #limit limit} and in {@link #trim}.
     */
    public static void allowSystemGc(boolean allowed) {
        Allocator.SHARED.allowSystemGc(allowed);
    }

    /**
     * Makes the error for a freed tensor say where the tensor was made and freed, or stops that. It is off at first, since
     * every tensor then takes two stack traces, and operations become many times slower.
     */
    public static void debugFrees(boolean on) {
        Debugging.tracksFrees = on;
    }
}
