package dev.mezzo.cli.console;

import java.util.concurrent.CompletableFuture;

/** While it is open, Ctrl-C or a kill only asks for a stop. The command then saves, and ends as it would otherwise. */
public final class Interruption implements AutoCloseable {
    /** What a shell reports after Ctrl-C. */
    public static final int STATUS = 130;

    private static final CompletableFuture<Integer> EXIT = new CompletableFuture<>();

    private volatile boolean requested;

    /** The JVM would exit as soon as this ended, and with the signal's status. */
    private final Thread hook = new Thread(() -> {
        requested = true;
        int status = EXIT.join();
        if (status != STATUS) {
            Runtime.getRuntime().halt(status);
        }
    });

    public Interruption() {
        Runtime.getRuntime().addShutdownHook(hook);
    }

    /** Ends the JVM, once the command has said all that it has to say. */
    public static void exit(int status) {
        EXIT.complete(status);
        System.exit(status);
    }

    public boolean isRequested() {
        return requested;
    }

    @Override
    public void close() {
        try {
            Runtime.getRuntime().removeShutdownHook(hook);
        } catch (IllegalStateException _) {
            // It is running, and waits for the command's status.
        }
    }
}
