package dev.mezzo.tensor.spi;

import org.jspecify.annotations.Nullable;

/** A value for every {@link Mode}: all that decides what a stretch of code computes and records. Immutable. */
public final class Modes {
    public static final Modes INITIAL = new Modes(new Object[0]);

    /** By each mode's index. One that is null or absent has its initial value. */
    private final @Nullable Object[] values;

    private Modes(@Nullable Object[] values) {
        this.values = values;
    }

    @SuppressWarnings("unchecked") // Only with() stores a value, and it has the mode's type.
    public <T extends @Nullable Object> T get(Mode<T> mode) {
        Object value = mode.index < values.length ? values[mode.index] : null;
        return value == null ? mode.initial : (T) value;
    }

    @SuppressWarnings("ReferenceEquality") // It only spares a copy.
    public <T extends @Nullable Object> Modes with(Mode<T> mode, T value) {
        if (get(mode) == value) {
            return this;
        }
        @Nullable Object[] changed = new Object[Math.max(values.length, mode.index + 1)];
        System.arraycopy(values, 0, changed, 0, values.length);
        changed[mode.index] = value;
        return new Modes(changed);
    }
}
