import org.jspecify.annotations.NullMarked;

/** Pretrained models. The examples beside them are there to be read and copied, so only the command and the benchmarks get
 * them. */
@NullMarked
module dev.mezzo.models {
    requires transitive dev.mezzo.amp;
    requires transitive dev.mezzo.io;
    requires transitive dev.mezzo.text;
    requires com.fasterxml.jackson.databind;
    requires static org.jspecify;

    exports dev.mezzo.models;
    exports dev.mezzo.models.examples.cnn to
            dev.mezzo.cli;
    exports dev.mezzo.models.examples.diffusion to
            dev.mezzo.cli;
    exports dev.mezzo.models.examples.gpt to
            dev.mezzo.cli,
            dev.mezzo.bench;
}
