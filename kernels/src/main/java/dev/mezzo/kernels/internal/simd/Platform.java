package dev.mezzo.kernels.internal.simd;

/** Checks for the Vector API before any class that needs it is loaded. */
public final class Platform {
    private static final boolean HAS_VECTORS =
            ModuleLayer.boot().findModule("jdk.incubator.vector").isPresent();

    private Platform() {}

    public static void requireVectors() {
        if (!HAS_VECTORS) {
            throw new IllegalStateException(
                    "Mezzo needs the JVM flags --add-modules jdk.incubator.vector --enable-native-access=ALL-UNNAMED");
        }
    }

    public static int vectorBits() {
        requireVectors();
        return Simd.BITS;
    }
}
