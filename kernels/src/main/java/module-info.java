import org.jspecify.annotations.NullMarked;

/** SIMD loops and the threads that run them. */
@NullMarked
module dev.mezzo.kernels {
    requires transitive dev.mezzo.core;
    requires jdk.incubator.vector;
    requires static org.jspecify;

    exports dev.mezzo.kernels;
    exports dev.mezzo.kernels.internal to
            dev.mezzo.tensor,
            dev.mezzo.onednn;

    uses dev.mezzo.kernels.internal.Accelerator;
}
