package dev.mezzo.tensor.internal.saved;

import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.spi.Mode;

/** A way to hold saved values from the forward pass until the backward pass, like PyTorch's saved-tensor hooks. */
public interface SavedValues {
    /** Holds each value as it is. */
    SavedValues EXACT = (value, _) -> value::free;

    Mode<SavedValues> CURRENT = new Mode<>(EXACT);

    /**
     * Takes over a handle that only the graph holds. The gradient rules know that handle, so packing and unpacking move
     * it to other storage.
     *
     * @param approximable whether the gradient can stand a rounded value
     */
    Packed pack(Handle value, boolean approximable);

    /** One saved value. */
    interface Packed {
        /** Throws if it could not be unpacked. A backward pass asks before it changes any gradient. */
        default void requireIntact() {}

        /** Makes the handle readable. */
        default void unpack() {}

        /** Freeing again does nothing. */
        void free();
    }
}
