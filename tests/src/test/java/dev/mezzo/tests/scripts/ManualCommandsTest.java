package dev.mezzo.tests.scripts;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.io.Safetensors;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Runs each page's commands from top to bottom in a shell, on tiny models and files, and with few steps. */
@Tag("heavy")
@EnabledOnOs(OS.LINUX)
class ManualCommandsTest {
    /** The benchmarks take minutes, and need Python. PullTest has a server to pull from. */
    private static final Pattern COMMAND =
            Pattern.compile("(?m)^ *(?:\\$ )?(\\./mezzo (?!bench|pull)(?:.*\\\\\\n)*.*)$");

    private static final String TEXTS =
            "a tensor\nthe loss is scaled in half precision\neach layer has a name\nthreads share one model\n";

    @TempDir
    Path folder;

    static List<Named<List<String>>> pages() throws IOException {
        List<Named<List<String>>> pages = new ArrayList<>();
        try (Stream<Path> docs = Files.list(ScriptRun.ROOT.resolve("docs"))) {
            for (Path page : Stream.concat(Stream.of(ScriptRun.ROOT.resolve("README.md")), docs.sorted())
                    .filter(file -> file.toString().endsWith(".md"))
                    .toList()) {
                List<String> commands = COMMAND.matcher(Files.readString(page))
                        .results()
                        .map(match -> match.group(1))
                        .toList();
                if (!commands.isEmpty()) {
                    pages.add(Named.of(page.getFileName().toString(), commands));
                }
            }
        }
        assertThat(pages).extracting(Named::getName).contains("README.md", "command.md", "files.md", "tuning.md");
        return pages;
    }

    @ParameterizedTest
    @MethodSource("pages")
    void everyCommandSucceeds(List<String> commands) throws IOException {
        writeStandIns();
        // Each run is a step longer than the last, so that one can resume another.
        int steps = 1;
        for (String command : commands) {
            String quick = command.replaceAll(" --steps \\d+", "")
                    .replaceFirst("^\\./mezzo (train|compare|diffuse)", "$0 --steps " + steps++)
                    .replace("/usr/share/datasets/", "");

            ScriptRun run = ScriptRun.of(folder, quick);

            assertThat(run.status()).as("%s%n%s", command, run.err()).isZero();
            assertThat(run.out()).as(command).isNotBlank();
        }
    }

    private void writeStandIns() throws IOException {
        Files.createSymbolicLink(folder.resolve("mezzo"), ScriptRun.ROOT.resolve("launcher/bin/mezzo"));
        Path models = ScriptRun.ROOT.resolve("models/src/test/resources/transformers");
        Files.createSymbolicLink(folder.resolve("all-MiniLM-L6-v2"), models.resolve("bert"));
        Files.createSymbolicLink(folder.resolve("SmolLM2-135M"), models.resolve("llama"));
        Files.createSymbolicLink(folder.resolve("SmolLM2-135M-Instruct"), models.resolveSibling("chat"));
        for (String name : List.of("lines.txt", "questions.txt")) {
            Files.writeString(folder.resolve(name), TEXTS);
        }
        for (String name : List.of("train.csv", "test.csv")) {
            Files.writeString(folder.resolve(name), "text,label\n" + "a tensor,memory\nfast steps,speed\n".repeat(4));
        }
        Files.writeString(folder.resolve("book.txt"), ("ROMEO:\n" + TEXTS).repeat(10));
        Safetensors.save(
                folder.resolve("model.safetensors"),
                Map.of("embed.weight", Tensor.ones(4, 2), "norm.scale", Tensor.ones(2)),
                Map.of());
        Path images = Files.createDirectory(folder.resolve("fashion-mnist"));
        for (String part : List.of("train", "t10k")) {
            Files.write(
                    images.resolve(part + "-images-idx3-ubyte"),
                    ByteBuffer.allocate(16 + 2 * 16)
                            .putInt(0x803)
                            .putInt(2)
                            .putInt(4)
                            .putInt(4)
                            .put((byte) 9)
                            .array());
            Files.write(
                    images.resolve(part + "-labels-idx1-ubyte"),
                    ByteBuffer.allocate(8 + 2)
                            .putInt(0x801)
                            .putInt(2)
                            .put((byte) 1)
                            .array());
        }
    }
}
