package dev.mezzo.tensor.spi;

import org.jspecify.annotations.Nullable;

/** A value for every {@link Mode}: all that decides what a stretch of code computes and records. Immutable. */
public final class Modes {
    /** Whether operations are recorded for gradients. */
    public static final Mode<Boolean> RECORDING = new Mode<>(true);

    /** The outermost operation whose forward or gradient rule is running: the one that the user called. */
    public static final Mode<@Nullable OperationInfo> OPERATION = new Mode<>(null);

    public static final Modes INITIAL = new Modes(true, null, new Object[0]);

    /** Every operation changes these two, so they are kept where that copies no array. */
    private final boolean recording;

    private final @Nullable OperationInfo operation;

    /** By each mode's index. One that is null or absent has its initial value. */
    private final @Nullable Object[] values;

    private Modes(boolean recording, @Nullable OperationInfo operation, @Nullable Object[] values) {
        this.recording = recording;
        this.operation = operation;
        this.values = values;
    }

    @SuppressWarnings("unchecked") // Only with() stores a value, and it has the mode's type.
    public <T extends @Nullable Object> T get(Mode<T> mode) {
        Object value = RECORDING.equals(mode)
                ? Boolean.valueOf(recording)
                : OPERATION.equals(mode) ? operation : mode.index < values.length ? values[mode.index] : null;
        return value == null ? mode.initial : (T) value;
    }

    @SuppressWarnings("ReferenceEquality") // It only spares a copy.
    public <T extends @Nullable Object> Modes with(Mode<T> mode, T value) {
        if (get(mode) == value) {
            return this;
        } else if (RECORDING.equals(mode)) {
            return new Modes(Boolean.TRUE.equals(value), operation, values);
        } else if (OPERATION.equals(mode)) {
            return new Modes(recording, (OperationInfo) value, values);
        }
        @Nullable Object[] changed = new Object[Math.max(values.length, mode.index + 1)];
        System.arraycopy(values, 0, changed, 0, values.length);
        changed[mode.index] = value;
        return new Modes(recording, operation, changed);
    }

    /** Returns the modes of an operation's code, which is recorded only if asked for. */
    public Modes inside(OperationInfo entered, boolean recorded) {
        return operation != null && recorded == recording
                ? this
                : new Modes(recorded, operation == null ? entered : operation, values);
    }
}
