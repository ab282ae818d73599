import org.jspecify.annotations.NullMarked;

/** The mezzo command and its example models. */
@NullMarked
module dev.mezzo.cli {
    requires dev.mezzo.amp;
    requires dev.mezzo.io;
    requires info.picocli;
    requires me.tongfei.progressbar;
    requires static org.jspecify;

    exports dev.mezzo.cli.gpt to
            dev.mezzo.bench;

    opens dev.mezzo.cli to
            info.picocli;
}
