import org.jspecify.annotations.NullMarked;

/** Tensor files. */
@NullMarked
module dev.mezzo.io {
    requires transitive dev.mezzo.tensor;
    requires com.fasterxml.jackson.databind;
    requires static org.jspecify;

    exports dev.mezzo.io;
    exports dev.mezzo.io.internal to
            dev.mezzo.models;
}
