package dev.mezzo.bench;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * llama.cpp, through its {@code llama-bench}. One process repeats a case, and is suspended between its turns, so that it reads a
 * long prompt only once.
 */
final class LlamaCpp implements Peer {
    private static final Map<String, Gguf.Type> TYPES =
            Map.of("bf16", Gguf.Type.BF16, "f16", Gguf.Type.F16, "int8", Gguf.Type.Q8_0, "int4", Gguf.Type.Q4_0);

    private final Path program;
    private final int threads;
    private final int turns;
    private final Path model = Files.createTempFile("mezzo-bench", ".gguf");
    private @Nullable Process process;
    private String running = "";

    LlamaCpp(Path program, int threads, int turns) throws IOException {
        this.program = program;
        this.threads = threads;
        this.turns = turns;
        model.toFile().deleteOnExit();
    }

    @Override
    public String name() {
        return "llama.cpp";
    }

    @Override
    public double time(String caseName, double seconds) throws IOException {
        Optional<Generation> work = Generation.all().stream()
                .filter(each -> each.name().equals(caseName) && TYPES.containsKey(each.format()))
                .findFirst();
        if (work.isEmpty()) {
            return Double.NaN;
        }
        Process bench = process != null && running.equals(caseName) ? process : start(work.get());
        signal(bench, "CONT");
        String result = bench.inputReader(StandardCharsets.UTF_8).readLine();
        if (result == null) {
            throw new IOException(
                    "%s stopped at %s; pass llama.cpp's llama-bench, of 2026 or later".formatted(program, caseName));
        }
        signal(bench, "STOP");
        return new ObjectMapper().readTree(result).required("avg_ns").asDouble() / 1e9;
    }

    private Process start(Generation work) throws IOException {
        close();
        Gguf.write(model, work.model(), Objects.requireNonNull(TYPES.get(work.format())));
        String tokens = String.join(",", Collections.nCopies(turns + 1, String.valueOf(work.tokens())));
        running = work.name();
        process = new ProcessBuilder(
                        program.toString(),
                        "-m",
                        model.toString(),
                        "-t",
                        String.valueOf(threads),
                        "-r",
                        "1",
                        "-o",
                        "jsonl",
                        "-d",
                        String.valueOf(work.depth()),
                        "-p",
                        work.decodes() ? "0" : tokens,
                        "-n",
                        work.decodes() ? tokens : "0")
                .redirectError(ProcessBuilder.Redirect.DISCARD)
                .start();
        return process;
    }

    /** The program may be a script that starts the real one. */
    private static Stream<ProcessHandle> family(Process process) {
        return Stream.concat(Stream.of(process.toHandle()), process.descendants());
    }

    private static void signal(Process process, String signal) throws IOException {
        String ids = family(process).map(each -> String.valueOf(each.pid())).collect(Collectors.joining(" "));
        new ProcessBuilder("sh", "-c", "kill -s %s %s".formatted(signal, ids))
                .start()
                .onExit()
                .join();
    }

    @Override
    public void close() {
        if (process != null) {
            family(process).toList().forEach(ProcessHandle::destroyForcibly);
            process.onExit().join();
        }
    }
}
