package dev.mezzo.core.internal;

/** How to work out the bytes of a {@link Storage} that does not have them yet, or not in their plain order. */
public interface Recipe {
    /** Works them out, and hands them to {@link Storage#adopt} or calls {@link Storage#restore}. */
    void fulfil();

    /** Lets go of the inputs, because the storage has been released. */
    void discard();
}
