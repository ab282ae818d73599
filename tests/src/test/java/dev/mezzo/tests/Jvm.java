package dev.mezzo.tests;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** Runs a test's program in a JVM of its own. */
final class Jvm {
    private static final List<String> MEZZO_FLAGS =
            List.of("--add-modules=jdk.incubator.vector", "--enable-native-access=ALL-UNNAMED");

    /** Far more than any program needs, so that one which hangs fails its test and not the whole build. */
    private static final long PATIENCE_MINUTES = 5;

    private Jvm() {}

    /** Returns all that the program printed, once it has ended. */
    static String run(Class<?> program, String... flags) throws IOException {
        return output(start(List.of(flags), program, List.of()));
    }

    /** Runs with Mezzo's own flags and one more, and returns the last line printed. */
    static String lastLine(Class<?> program, String flag) throws IOException {
        return assertSucceeds(program, flag).lines().toList().getLast();
    }

    /** Runs with Mezzo's own flags and more, fails if the program does, and returns all that it printed. */
    static String assertSucceeds(Class<?> program, String... flags) throws IOException {
        return assertSucceeds(start(mezzoFlagsAnd(flags), program, List.of()));
    }

    static String assertSucceeds(Process process) throws IOException {
        String output = output(process);
        assertThat(process.onExit().join().exitValue()).as("%s", output).isZero();
        return output;
    }

    /** Starts a program too short to gain from C2. */
    static Process start(Class<?> program, List<String> arguments) throws IOException {
        return start(mezzoFlagsAnd("-XX:TieredStopAtLevel=1"), program, arguments);
    }

    private static Process start(List<String> flags, Class<?> program, List<String> arguments) throws IOException {
        List<String> command = new ArrayList<>(
                List.of(Path.of(System.getProperty("java.home"), "bin", "java").toString()));
        command.addAll(flags);
        command.addAll(List.of("--class-path", System.getProperty("java.class.path"), program.getName()));
        command.addAll(arguments);
        ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true);
        // No test may download.
        builder.environment().put("HF_HUB_OFFLINE", "1");
        Process process = builder.start();
        var _ = process.onExit().orTimeout(PATIENCE_MINUTES, MINUTES).exceptionally(_ -> process.destroyForcibly());
        return process;
    }

    private static List<String> mezzoFlagsAnd(String... more) {
        return Stream.concat(MEZZO_FLAGS.stream(), Stream.of(more)).toList();
    }

    private static String output(Process process) throws IOException {
        return new String(process.getInputStream().readAllBytes(), UTF_8);
    }
}
