package dev.mezzo.cli.train;

import java.util.concurrent.CompletableFuture;

/** While it is open, Ctrl-C or a kill only asks for a stop, and the JVM exits once it closes. */
final class Interruption implements AutoCloseable {
    /** What a shell reports after Ctrl-C. */
    static final int STATUS = 130;

    private final CompletableFuture<Boolean> closed = new CompletableFuture<>();
    private volatile boolean requested;

    Interruption() {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            requested = true;
            closed.join();
        }));
    }

    boolean isRequested() {
        return requested;
    }

    @Override
    public void close() {
        closed.complete(true);
    }
}
