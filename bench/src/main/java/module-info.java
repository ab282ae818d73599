import org.jspecify.annotations.NullMarked;

/** JMH benchmarks, and the comparison with other libraries. */
@NullMarked
module dev.mezzo.bench {
    requires com.fasterxml.jackson.databind;
    requires dev.mezzo.io;
    requires dev.mezzo.models;
    requires info.picocli;
    requires java.desktop;
    requires java.management;
    requires jdk.incubator.vector;
    requires jdk.management;
    requires jmh.core;
    requires org.jfree.jfreechart;
    requires static org.jspecify;

    opens dev.mezzo.bench to
            info.picocli;
}
