package dev.mezzo.kernels;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.internal.matmul.Routing;
import dev.mezzo.kernels.internal.simd.Platform;
import java.util.Objects;

/**
 * What computes the matrix products in linear layers, matmul, attention and convolution. The choice holds for the whole
 * JVM. Only {@link #JAVA} gives the same bits on every CPU and at every number of threads.
 */
public enum Backend {
    /** oneDNN for the dtypes and sizes where this CPU makes it faster, if it is there, and else Java. The default. */
    AUTO,

    /** Mezzo's own kernels. */
    JAVA,

    /** oneDNN for all that it can multiply on this CPU, faster or not, and else Java. Needs {@code mezzo-onednn}. */
    ONEDNN;

    /** Returns the latest choice. */
    public static Backend chosen() {
        return switch (Routing.chosen()) {
            case AUTO -> AUTO;
            case JAVA -> JAVA;
            case ACCELERATOR -> ONEDNN;
        };
    }

    /**
     * Chooses the back end for the operations that start from now on.
     *
     * @throws IllegalStateException if it is not available here, in which case the choice stays as it was
     */
    public static void choose(Backend backend) {
        Objects.requireNonNull(backend, "backend: the choice is null; pass AUTO, JAVA or ONEDNN");
        Routing.choose(
                switch (backend) {
                    case AUTO -> Routing.Choice.AUTO;
                    case JAVA -> Routing.Choice.JAVA;
                    case ONEDNN -> Routing.Choice.ACCELERATOR;
                });
    }

    /** Returns {@link #JAVA} or {@link #ONEDNN}, whichever now computes large products in a dtype. */
    public static Backend serving(DType dtype) {
        return Routing.of(dtype).accelerator() == null ? JAVA : ONEDNN;
    }

    /** Returns the reason for {@link #serving}'s answer, in words for people. */
    public static String explain(DType dtype) {
        return Routing.of(dtype).reason();
    }

    /** Returns the width of the vectors that the Java kernels use on this CPU: 128, 256 or 512 bits. */
    public static int vectorBits() {
        return Platform.vectorBits();
    }
}
