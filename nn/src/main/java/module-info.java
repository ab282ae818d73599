import org.jspecify.annotations.NullMarked;

/** Layers and optimizers. */
@NullMarked
module dev.mezzo.nn {
    requires transitive dev.mezzo.tensor;
    requires static org.jspecify;

    exports dev.mezzo.nn;
}
