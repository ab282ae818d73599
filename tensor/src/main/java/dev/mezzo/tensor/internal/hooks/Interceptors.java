package dev.mezzo.tensor.internal.hooks;

import dev.mezzo.tensor.internal.handle.Context;
import dev.mezzo.tensor.internal.intercept.Observer;
import dev.mezzo.tensor.internal.intercept.Recaster;
import org.jspecify.annotations.Nullable;

/** The recaster and the observer of this thread. */
public final class Interceptors {
    private Interceptors() {}

    public static @Nullable Recaster recaster() {
        return Context.current().recaster;
    }

    public static void setRecaster(@Nullable Recaster recaster) {
        Context.current().recaster = recaster;
    }

    public static @Nullable Observer observer() {
        return Context.current().observer;
    }

    public static void setObserver(@Nullable Observer observer) {
        Context.current().observer = observer;
    }
}
