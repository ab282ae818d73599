package dev.mezzo.tensor.internal;

import dev.mezzo.kernels.internal.Platform;
import dev.mezzo.tensor.internal.hooks.Observer;
import dev.mezzo.tensor.internal.hooks.Recaster;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Everything that is per thread. */
public final class Context {
    private static final ThreadLocal<Context> CURRENT = ThreadLocal.withInitial(Context::new);

    public boolean recording = true;
    public int autogradDepth;
    public @Nullable Recaster recaster;
    public @Nullable Observer observer;
    public String layer = "";

    @Nullable
    Scope scope;

    /** The outermost operation under way. Those that it calls are neither recast nor observed. */
    @Nullable
    Definition inside;

    private Context() {
        Platform.requireVectors();
    }

    public static Context current() {
        return CURRENT.get();
    }

    /** Runs code that belongs to an operation, recording it only if asked to. */
    <T extends @Nullable Object> T within(Definition operation, boolean recorded, Supplier<T> code) {
        Definition outer = inside;
        boolean wasRecording = recording;
        inside = outer == null ? operation : outer;
        recording = recorded;
        try {
            return code.get();
        } finally {
            inside = outer;
            recording = wasRecording;
        }
    }
}
