package dev.mezzo.nn.internal;

import java.util.Collections;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.stream.Stream;

/** Adds to the refusal of an argument the layer in which it happened. */
public final class LocatedErrors {
    /** Those that name their layer already, and so pass through the layers around it. */
    private static final Set<RuntimeException> LOCATED =
            Collections.synchronizedSet(Collections.newSetFromMap(new WeakHashMap<>()));

    private LocatedErrors() {}

    /** Returns the exception to throw. One of any other class, a subclass too, cannot be copied and stays as it is. */
    public static RuntimeException locate(RuntimeException thrown, RunningLayer call) {
        boolean ofIndex = thrown.getClass() == IndexOutOfBoundsException.class;
        String message = thrown.getMessage();
        if (!(ofIndex || thrown.getClass() == IllegalArgumentException.class)
                || message == null
                || LOCATED.contains(thrown)) {
            return thrown;
        }
        String layer = call.describe();
        String text = message.startsWith(layer + ":") ? message : "%s (in %s)".formatted(message, layer);
        RuntimeException located = ofIndex ? new IndexOutOfBoundsException(text) : new IllegalArgumentException(text);
        located.initCause(thrown.getCause());
        located.setStackTrace(thrown.getStackTrace());
        Stream.of(thrown.getSuppressed()).forEach(located::addSuppressed);
        LOCATED.add(located);
        return located;
    }
}
