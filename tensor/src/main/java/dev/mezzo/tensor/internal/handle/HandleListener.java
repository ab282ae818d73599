package dev.mezzo.tensor.internal.handle;

import dev.mezzo.tensor.spi.Mode;
import dev.mezzo.tensor.spi.Modes;
import org.jspecify.annotations.Nullable;

/** Follows what a stretch of code does with tensors. Each method passes on to the listener around this one. */
public abstract class HandleListener {
    public static final Mode<@Nullable HandleListener> CURRENT = new Mode<>(null);

    private final @Nullable HandleListener outer;

    protected HandleListener(Modes modes) {
        this.outer = modes.get(CURRENT);
    }

    /** Sees every new handle. */
    protected void made(Handle handle) {
        if (outer != null) {
            outer.made(handle);
        }
    }

    /** Sees a handle that the program keeps or persists. */
    protected void kept(Handle handle) {
        if (outer != null) {
            outer.kept(handle);
        }
    }

    /**
     * Returns the elements that an operation gets for a tensor, given its own, or throws. The caller holds the given
     * ones.
     */
    protected Elements read(Handle handle, Elements own, boolean onlyWritten) {
        return outer == null ? own : outer.read(handle, own, onlyWritten);
    }

    /** Returns a live handle on what a freed one held, or null. */
    protected @Nullable Handle substitute(Handle freed) {
        return outer == null ? null : outer.substitute(freed);
    }

    /** Returns the handle that a recorded operation takes in place of an argument. */
    public Handle recordedAs(Handle argument) {
        return outer == null ? argument : outer.recordedAs(argument);
    }
}
