package dev.mezzo.tensor.spi;

import dev.mezzo.tensor.internal.handle.Context;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * One setting of a thread, such as whether it records gradients. A mode is declared where it is used, and needs no other
 * code: recomputation restores it with all the others.
 *
 * @param <T> the type of its values, which are immutable or belong to one stretch of code
 */
public final class Mode<T extends @Nullable Object> {
    private static final AtomicInteger COUNT = new AtomicInteger();

    final int index = COUNT.getAndIncrement();
    final T initial;

    /** A stretch of code with other modes. */
    public interface Change extends AutoCloseable {
        /**
         * Restores the modes from before. Closing again does nothing.
         *
         * @throws IllegalStateException on another thread, or while a later change is still open
         */
        @Override
        void close();
    }

    /** Declares a mode. Only one that starts as null can be set to null. */
    public Mode(T initial) {
        this.initial = initial;
    }

    /** Returns the value on this thread. */
    public T get() {
        return Context.current().get(this);
    }

    /** Sets the value on this thread, until the result is closed. */
    public Change set(T value) {
        return Context.current().with(this, value);
    }
}
