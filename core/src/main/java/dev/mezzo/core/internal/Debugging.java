package dev.mezzo.core.internal;

/** Switches that cost time while they are on. */
public final class Debugging {
    /** Whether tensors note the stack where they are made and freed. */
    public static volatile boolean tracksFrees;

    private Debugging() {}
}
