package dev.mezzo.kernels;

import dev.mezzo.kernels.internal.simd.Platform;
import java.util.Optional;

/** How well this JVM and CPU suit Mezzo's kernels. */
public final class Machine {
    private Machine() {}

    /**
     * Returns what makes the kernels far slower here than they can be, and its cure, in words for people; or nothing if
     * Mezzo knows of no such thing. Mezzo logs the same words once, as a warning of the {@link System.Logger} named
     * {@code dev.mezzo}.
     */
    public static Optional<String> slowdown() {
        return Platform.slowdown();
    }
}
