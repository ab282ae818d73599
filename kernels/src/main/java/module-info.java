import org.jspecify.annotations.NullMarked;

/** SIMD loops and the threads that run them. */
@NullMarked
module dev.mezzo.kernels {
    requires transitive dev.mezzo.core;
    requires jdk.incubator.vector;
    requires static org.jspecify;

    exports dev.mezzo.kernels;
    exports dev.mezzo.kernels.internal.simd to
            dev.mezzo.tensor,
            dev.mezzo.onednn;
    exports dev.mezzo.kernels.internal.parallel to
            dev.mezzo.tensor,
            dev.mezzo.onednn;
    exports dev.mezzo.kernels.internal.cast to
            dev.mezzo.tensor;
    exports dev.mezzo.kernels.internal.pointwise to
            dev.mezzo.tensor;
    exports dev.mezzo.kernels.internal.reduce to
            dev.mezzo.tensor;
    exports dev.mezzo.kernels.internal.matmul to
            dev.mezzo.tensor,
            dev.mezzo.onednn;
    exports dev.mezzo.kernels.internal.panel to
            dev.mezzo.tensor;
    exports dev.mezzo.kernels.internal.conv to
            dev.mezzo.tensor;
    exports dev.mezzo.kernels.internal.nn to
            dev.mezzo.tensor;

    uses dev.mezzo.kernels.internal.matmul.Accelerator;
}
