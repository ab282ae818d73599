package dev.mezzo.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.Writer;
import java.nio.file.Path;
import java.util.List;

/**
 * Another library, in a process of its own that sleeps while others are timed. Sent a line with a case's name and a
 * budget in seconds, it answers with the median seconds per call, or NaN if it has no such case.
 */
final class ScriptedPeer implements Peer {
    private final String name;
    private final Process process;
    private final Writer requests;
    private final BufferedReader answers;

    private ScriptedPeer(String name, int threads, List<String> command) throws IOException {
        ProcessBuilder builder = new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT);
        // Some machines pin OpenBLAS to an old, slow kernel with these.
        builder.environment().keySet().removeAll(List.of("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"));
        builder.environment().put("OMP_NUM_THREADS", Integer.toString(threads));
        // OpenMP's idle threads would otherwise spin for 200 ms, on a core that the next library needs.
        builder.environment().put("KMP_BLOCKTIME", "5");
        this.name = name;
        this.process = builder.start();
        this.requests = process.outputWriter(UTF_8);
        this.answers = process.inputReader(UTF_8);
    }

    static ScriptedPeer pytorch(Path python, Path folder, int threads) throws IOException {
        String script = folder.resolve("pytorch/bench.py").toString();
        return new ScriptedPeer(
                "PyTorch", threads, List.of(python.toString(), "-B", script, Integer.toString(threads)));
    }

    /** Starts OpenBLAS, ND4J or ONNX Runtime from the jars that the build's {@code peers} profile fetches. */
    static ScriptedPeer onJvm(String name, Path folder, int threads) throws IOException {
        Path target = folder.resolve("peers/target");
        return new ScriptedPeer(
                name,
                threads,
                List.of(
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        "--enable-native-access=ALL-UNNAMED",
                        "--sun-misc-unsafe-memory-access=allow",
                        "--class-path",
                        target + "/*" + File.pathSeparator + target + "/lib/*",
                        "dev.mezzo.peers.PeerMain",
                        name,
                        String.valueOf(threads)));
    }

    @Override
    public String name() {
        return name;
    }

    @Override
    public double time(String caseName, double seconds) throws IOException {
        return ask(caseName, Double.toString(seconds));
    }

    /** Returns the bytes that the forward pass of a training step holds for backward. */
    double heldBytes(String caseName) throws IOException {
        return ask(caseName, "held");
    }

    private double ask(String caseName, String question) throws IOException {
        requests.append(caseName + " " + question + "\n").flush();
        String answer = answers.readLine();
        if (answer == null) {
            throw new IOException("%s stopped at %s; its own message is above".formatted(name, caseName));
        }
        return Double.parseDouble(answer);
    }

    @Override
    public void close() {
        process.destroy();
    }
}
