package dev.mezzo.kernels.internal.parallel;

import dev.mezzo.kernels.internal.simd.Platform;
import dev.mezzo.kernels.internal.simd.Raw;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongConsumer;

/**
 * Gets one kernel compiled before it is given much work. Until C2 has done that, a vector loop is a thousand times
 * slower, and the emulation that it runs on keeps the compiler busy with other things. So the kernel is called on next
 * to nothing until it counts as hot, and the caller then sleeps, which leaves the compiler a core.
 */
public final class Primer {
    private static final int CALLS_PER_ROUND = 50;
    private static final int ROUNDS_TO_GET_HOT = 120;
    private static final long COMPILED_NANOS_PER_CALL = 2000;
    private static final long PAUSE_NANOS = 4_000_000;
    private static final long PATIENCE_NANOS = 2_000_000_000;
    private static final int SCRATCH_BYTES = 16 << 10;

    private final LongConsumer smallCall;
    private volatile boolean primed;
    private volatile boolean compiled;

    /** The call takes the address of some zeros, and runs a few turns of the kernel's loop. */
    public Primer(LongConsumer smallCall) {
        this.smallCall = smallCall;
    }

    /** Returns at once, except for the first time. */
    public void prime() {
        if (!primed) {
            callUntilCompiled();
        }
    }

    /** Primes the kernel, and tells whether it has become quick. */
    public boolean primeAndCheck() {
        prime();
        return compiled;
    }

    private synchronized void callUntilCompiled() {
        // A JVM that is known to be slow will never compile the kernel.
        if (primed || Platform.slowdown().isPresent()) {
            primed = true;
            return;
        }
        try (Workspace space = Workspace.borrow()) {
            long zeros = space.take(SCRATCH_BYTES);
            Raw.zero(zeros, SCRATCH_BYTES);
            long start = System.nanoTime();
            for (int round = 0; !isCompiled(zeros, round < ROUNDS_TO_GET_HOT ? CALLS_PER_ROUND : 4); round++) {
                if (System.nanoTime() - start > PATIENCE_NANOS) {
                    break;
                } else if (round >= ROUNDS_TO_GET_HOT) {
                    LockSupport.parkNanos(PAUSE_NANOS);
                }
            }
        }
        primed = true;
    }

    private boolean isCompiled(long zeros, int calls) {
        for (int i = 0; i < calls; i++) {
            long start = System.nanoTime();
            smallCall.accept(zeros);
            if (System.nanoTime() - start < COMPILED_NANOS_PER_CALL) {
                compiled = true;
                return true;
            }
        }
        return false;
    }
}
