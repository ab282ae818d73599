import org.jspecify.annotations.NullMarked;

/** Number formats, shapes and off-heap storage. */
@NullMarked
module dev.mezzo.core {
    requires jdk.management;
    requires static org.jspecify;

    exports dev.mezzo.core;
    exports dev.mezzo.core.internal to
            dev.mezzo.kernels,
            dev.mezzo.tensor;
}
