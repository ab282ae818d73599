package dev.mezzo.kernels.internal.simd;

import dev.mezzo.core.internal.Allocator;
import dev.mezzo.core.internal.Uninterrupted;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Supplier;

/** Checks that the JVM has the Vector API, before any class that needs it is loaded, and that it runs it fast. */
public final class Platform {
    private static final boolean HAS_VECTORS =
            ModuleLayer.boot().findModule("jdk.incubator.vector").isPresent();

    private static final AtomicBoolean SPEED_CHECKED = new AtomicBoolean();

    private Platform() {}

    /** The first call also warns if the kernels will be slow. */
    public static void requireVectors() {
        if (!HAS_VECTORS) {
            throw new IllegalStateException(
                    "Mezzo needs the JVM flags --add-modules jdk.incubator.vector --enable-native-access=ALL-UNNAMED");
        }
        if (!SPEED_CHECKED.get() && !SPEED_CHECKED.getAndSet(true)) {
            slowdown().ifPresent(Platform::warn);
        }
    }

    private static void warn(String slowdown) {
        System.getLogger("dev.mezzo")
                .log(System.Logger.Level.WARNING, "Mezzo may run hundreds of times slower than it can: " + slowdown);
    }

    public static Optional<String> slowdown() {
        return Slowdown.find();
    }

    public static int vectorBits() {
        requireVectors();
        return Simd.BITS;
    }

    /** Gives back ends, which cannot see core's internals, the use of {@link Uninterrupted}. */
    public static <T> T uninterrupted(Supplier<T> work) {
        return Uninterrupted.call(work);
    }

    /** Gives back ends the use of {@link Allocator#alsoTrim}. */
    public static void alsoTrim(Runnable cache) {
        Allocator.SHARED.alsoTrim(cache);
    }
}
