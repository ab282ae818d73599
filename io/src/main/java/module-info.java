import org.jspecify.annotations.NullMarked;

/** Tensor files. */
@NullMarked
module dev.mezzo.io {
    requires transitive dev.mezzo.tensor;
    requires com.fasterxml.jackson.core;
    requires static org.jspecify;

    exports dev.mezzo.io;
    exports dev.mezzo.io.spi to
            dev.mezzo.models;
}
