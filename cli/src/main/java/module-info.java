import org.jspecify.annotations.NullMarked;

/** The mezzo command and its example models. */
@NullMarked
module dev.mezzo.cli {
    requires com.fasterxml.jackson.databind;
    requires dev.mezzo.amp;
    requires dev.mezzo.io;
    requires info.picocli;
    requires java.desktop;
    requires java.management;
    requires me.tongfei.progressbar;
    requires org.jfree.jfreechart;
    requires static org.jspecify;

    exports dev.mezzo.cli.gpt to
            dev.mezzo.bench;

    opens dev.mezzo.cli to
            info.picocli;
}
