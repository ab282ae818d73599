package dev.mezzo.tensor.spi;

import dev.mezzo.kernels.internal.nn.Rehearsal;
import dev.mezzo.kernels.internal.simd.Platform;
import java.util.concurrent.atomic.AtomicBoolean;

/** Lets a model have its kernels compiled while its files are read. */
public final class Compiling {
    private static final AtomicBoolean STARTED = new AtomicBoolean();

    private Compiling() {}

    /** The first call starts a thread that ends within seconds. */
    public static void startInBackground() {
        Platform.requireVectors();
        if (!STARTED.getAndSet(true) && Platform.slowdown().isEmpty()) {
            Thread.ofPlatform()
                    .daemon()
                    .inheritInheritableThreadLocals(false)
                    .name("mezzo-primer")
                    .start(Rehearsal::run);
        }
    }
}
