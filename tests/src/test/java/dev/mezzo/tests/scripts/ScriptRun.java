package dev.mezzo.tests.scripts;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** What came of running a line of shell, which finds the checkout in {@code $ROOT} and the command in {@code $MEZZO}. */
record ScriptRun(int status, String out, String err) {
    static final Path ROOT = Path.of("..").toAbsolutePath().normalize();

    /** The line goes through a file, so that its bytes are UTF-8 in whatever locale the tests run. */
    static ScriptRun of(Path folder, String line) throws IOException {
        Path script = Files.writeString(folder.resolve("script"), line);
        Path err = folder.resolve("err");
        ProcessBuilder shell = new ProcessBuilder("sh", script.toString())
                .directory(folder.toFile())
                .redirectError(err.toFile());
        var environment = shell.environment();
        environment.keySet().retainAll(List.of("PATH", "HOME"));
        // No test may download.
        environment.put("HF_HUB_OFFLINE", "1");
        environment.put("ROOT", ROOT.toString());
        environment.put("MEZZO", ROOT.resolve("launcher/bin/mezzo").toString());
        environment.put("JAVA_HOME", System.getProperty("java.home"));
        environment.put("MEZZO_CLASSPATH", System.getProperty("java.class.path"));
        Process process = shell.start();
        String out = new String(process.getInputStream().readAllBytes(), UTF_8);
        return new ScriptRun(process.onExit().join().exitValue(), out, new String(Files.readAllBytes(err), UTF_8));
    }
}
