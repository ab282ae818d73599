import org.jspecify.annotations.NullMarked;

/** Matrix products on the CPU's bf16 and AMX units. It has no API: see {@link dev.mezzo.kernels.Backend}. */
@NullMarked
module dev.mezzo.onednn {
    requires dev.mezzo.kernels;
    requires org.bytedeco.dnnl.linux.x86_64;
    requires org.bytedeco.javacpp;
    requires static org.jspecify;

    provides dev.mezzo.kernels.internal.matmul.Accelerator with
            dev.mezzo.onednn.internal.OneDnn;
}
