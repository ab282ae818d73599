import org.jspecify.annotations.NullMarked;

/** The mezzo command. */
@NullMarked
module dev.mezzo.cli {
    requires com.fasterxml.jackson.databind;
    requires com.fasterxml.jackson.dataformat.csv;
    requires dev.mezzo.models;
    requires info.picocli;
    requires java.desktop;
    requires java.management;
    requires me.tongfei.progressbar;
    requires org.apache.commons.io;
    requires org.jfree.jfreechart;
    requires static org.jspecify;

    opens dev.mezzo.cli to
            info.picocli;
    opens dev.mezzo.cli.console to
            info.picocli;
    opens dev.mezzo.cli.files to
            info.picocli;
    opens dev.mezzo.cli.input to
            info.picocli;
    opens dev.mezzo.cli.machine to
            info.picocli;
    opens dev.mezzo.cli.pretrained to
            info.picocli;
    opens dev.mezzo.cli.train to
            info.picocli;
}
