import org.jspecify.annotations.NullMarked;

/** Tensors, their operations, autograd and memory scopes. */
@NullMarked
module dev.mezzo.tensor {
    requires transitive dev.mezzo.kernels;
    requires static org.jspecify;

    exports dev.mezzo.tensor;
    exports dev.mezzo.tensor.spi to
            dev.mezzo.io,
            dev.mezzo.nn,
            dev.mezzo.amp,
            dev.mezzo.testing,
            dev.mezzo.models;
}
