package dev.mezzo.tests;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Runs a test's program in a JVM of its own. */
final class Jvm {
    private Jvm() {}

    /** Returns all that the program printed, once it has ended. */
    static String run(Class<?> program, String... flags) throws IOException {
        List<String> command = new ArrayList<>(
                List.of(Path.of(System.getProperty("java.home"), "bin", "java").toString()));
        command.addAll(List.of(flags));
        command.addAll(List.of("--class-path", System.getProperty("java.class.path"), program.getName()));
        Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
        return new String(process.getInputStream().readAllBytes(), UTF_8);
    }

    /** Runs with Mezzo's own flags and one more, and returns the last line printed. */
    static String lastLine(Class<?> program, String flag) throws IOException {
        return run(program, "--add-modules=jdk.incubator.vector", "--enable-native-access=ALL-UNNAMED", flag)
                .lines()
                .toList()
                .getLast();
    }
}
