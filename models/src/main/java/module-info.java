import org.jspecify.annotations.NullMarked;

/** Models built on Mezzo. The examples are there to be read and copied, so only the command and the benchmarks get them. */
@NullMarked
module dev.mezzo.models {
    requires transitive dev.mezzo.amp;
    requires transitive dev.mezzo.io;
    requires static org.jspecify;

    exports dev.mezzo.models.examples.cnn to
            dev.mezzo.cli;
    exports dev.mezzo.models.examples.gpt to
            dev.mezzo.cli,
            dev.mezzo.bench;
}
