package dev.mezzo.cli.machine;

import java.lang.management.ManagementFactory;
import javax.management.JMException;
import javax.management.ObjectName;
import org.jspecify.annotations.Nullable;

/** What the command has of its own JVM through the operations behind {@code jcmd}. */
public final class Diagnostics {
    private static final String HOST = "Host: ";

    private Diagnostics() {}

    /** Returns the JVM's own description of the machine, which starts with the CPU's name. */
    static String host() {
        return run("vmInfo", null, null)
                .lines()
                .filter(line -> line.startsWith(HOST))
                .map(line -> line.substring(HOST.length()))
                .findFirst()
                .orElseThrow();
    }

    /**
     * Adds a file of compiler directives, in the background. The JVM's own flag for that prints a line, which can only
     * be silenced together with the JVM's errors.
     */
    public static void addCompilerDirectives(String file) {
        Object[] arguments = {new String[] {'"' + file + '"'}};
        String[] types = {String[].class.getName()};
        Thread.ofPlatform()
                .daemon()
                .name("mezzo-directives")
                .start(() -> run("compilerDirectivesAdd", arguments, types));
    }

    private static String run(String operation, Object @Nullable [] arguments, String @Nullable [] types) {
        try {
            return (String) ManagementFactory.getPlatformMBeanServer()
                    .invoke(new ObjectName("com.sun.management:type=DiagnosticCommand"), operation, arguments, types);
        } catch (JMException e) {
            throw new IllegalStateException("this JVM lacks HotSpot's %s; use an OpenJDK".formatted(operation), e);
        }
    }
}
