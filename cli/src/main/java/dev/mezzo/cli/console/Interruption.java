package dev.mezzo.cli.console;

import java.util.concurrent.CompletableFuture;

/** While it is open, Ctrl-C or a kill only asks for a stop, and the JVM exits once it closes. */
public final class Interruption implements AutoCloseable {
    /** What a shell reports after Ctrl-C. */
    public static final int STATUS = 130;

    private final CompletableFuture<Boolean> closed = new CompletableFuture<>();
    private volatile boolean requested;

    public Interruption() {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            requested = true;
            closed.join();
        }));
    }

    public boolean isRequested() {
        return requested;
    }

    @Override
    public void close() {
        closed.complete(true);
    }
}
