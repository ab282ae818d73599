package dev.mezzo.tensor.internal.handle;

import java.util.Collections;
import java.util.Map;
import java.util.WeakHashMap;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Where handles were made and freed, while that is being debugged. It is kept apart, so that no handle is the larger for it. */
final class Lifetimes {
    private static final Pattern LIBRARY =
            Pattern.compile("(java|jdk|dev\\.mezzo\\.(core|kernels|tensor|nn|amp|io|models))\\..*");

    private static final Map<Handle, Throwable> MADE = Collections.synchronizedMap(new WeakHashMap<>());
    private static final Map<Handle, Throwable> FREED = Collections.synchronizedMap(new WeakHashMap<>());

    private Lifetimes() {}

    static void made(Handle handle) {
        MADE.put(handle, new Throwable("the tensor was made here"));
    }

    static void freed(Handle handle) {
        FREED.put(handle, new Throwable("the tensor was freed here"));
    }

    /** Adds to a message the program's own lines, and to the exception the whole stacks. */
    static IllegalStateException explained(Handle handle, String message) {
        Throwable made = MADE.get(handle);
        Throwable freed = FREED.get(handle);
        if (freed == null) {
            return new IllegalStateException(message + ". Memory.debugFrees(true) shows where it was made and freed");
        }
        IllegalStateException error = new IllegalStateException(
                "%s. It was made %s, and freed %s".formatted(message, place(made), place(freed)));
        Stream.ofNullable(made).forEach(error::addSuppressed);
        error.addSuppressed(freed);
        return error;
    }

    private static String place(@Nullable Throwable stack) {
        return stack == null
                ? "before debugFrees(true)"
                : Stream.of(stack.getStackTrace())
                        .filter(frame -> !LIBRARY.matcher(frame.getClassName()).matches())
                        .findFirst()
                        .map(frame -> "at " + frame)
                        .orElse("inside Mezzo");
    }
}
