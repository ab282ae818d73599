package dev.mezzo.core.internal;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.function.Supplier;

/**
 * Runs work whose outcome is kept for good. An interrupt closes any file channel that its thread is using, so the work
 * gets a thread of its own. The caller's interrupt flag stays as it is.
 */
public final class Uninterrupted {
    private Uninterrupted() {}

    /** The work must not use a class that the caller is initialising, for which it would wait for ever. */
    public static <T> T call(Supplier<T> work) {
        try {
            return CompletableFuture.supplyAsync(
                            work, Thread.ofPlatform().daemon().name("mezzo-setup")::start)
                    .join();
        } catch (CompletionException e) {
            if (e.getCause() instanceof Error error) {
                throw error;
            }
            throw e.getCause() instanceof RuntimeException failure ? failure : e;
        }
    }
}
