package dev.mezzo.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.mezzo.io.Checkpoint;
import dev.mezzo.io.Safetensors;
import dev.mezzo.kernels.Backend;
import dev.mezzo.kernels.Threads;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The checkpoints of release 0.1.0, and the flags and last lines that its manual shows. */
class ReleasedCommandsTest {
    private static final String MODEL =
            " --context 8 --width 8 --heads 2 --layers 1 --batch 8 --learning-rate 0.02 --seed 3 --threads 1";

    @TempDir
    Path folder;

    private final int threads = Threads.count();

    @BeforeEach
    void writeFiles() throws IOException {
        for (String precision : List.of("f32", "bf16", "f16")) {
            try (InputStream in =
                    getClass().getResourceAsStream("/releases/0.1.0/train-%s.safetensors".formatted(precision))) {
                Files.copy(in, folder.resolve(precision + ".safetensors"));
            }
        }
        Files.writeString(folder.resolve("text"), "to be or not to be\n".repeat(40));
        Safetensors.save(
                folder.resolve("weights.safetensors"),
                Map.of("a", Tensor.ones(1000), "norm", Tensor.ones(2)),
                Map.of());
        for (String part : List.of("train", "t10k")) {
            Files.write(
                    folder.resolve(part + "-images-idx3-ubyte"),
                    ByteBuffer.allocate(16 + 2 * 16)
                            .putInt(0x803)
                            .putInt(2)
                            .putInt(4)
                            .putInt(4)
                            .put((byte) 9)
                            .array());
            Files.write(
                    folder.resolve(part + "-labels-idx1-ubyte"),
                    ByteBuffer.allocate(8 + 2)
                            .putInt(0x801)
                            .putInt(2)
                            .put((byte) 1)
                            .array());
        }
    }

    @AfterEach
    void restore() {
        Threads.setCount(threads);
        Backend.choose(Backend.AUTO);
    }

    /** Runs a line in which "@name" is a file of the test's folder. */
    private String output(String line) {
        CommandRun run = CommandRun.of(Stream.of(line.split(" "))
                .map(word -> word.startsWith("@") ? folder.resolve(word.substring(1)) : word)
                .toArray());
        assertThat(run.status()).as(run.err()).isZero();
        return run.out();
    }

    private String lastLine(String line) {
        return output(line).lines().toList().getLast();
    }

    /** The losses are those that 0.1.0 prints when it resumes these files. */
    @ParameterizedTest
    @CsvSource({"f32, 3.8164", "bf16, 3.8165", "f16, 3.8164"})
    void itsCheckpointsResumeAndGenerate(String precision, double loss) {
        String file = "@" + precision + ".safetensors";
        assertThat(Double.parseDouble(lastLine("train --steps 40 --backend java --resume " + file)
                        .split(" ", -1)[2]))
                .isCloseTo(loss, within(2e-4));
        assertThat(output("generate " + file
                        + " --prompt Ten --length 24 --temperature 0.8 --top-k 5 --seed 2 --backend java"))
                .matches("(?s)Ten.{24}\n");
    }

    @Test
    void train() throws IOException {
        assertThat(lastLine("train @text --steps 2 --precision f16 --save @run --plot @run.png --explain" + MODEL))
                .matches("validation loss \\d\\.\\d{4}  \\d+\\.\\d steps/s  peak \\d+ MiB");
        assertThat(Checkpoint.metadata(folder.resolve("run"))).containsEntry("step", "2");
        assertThat(Pictures.colors(folder.resolve("run.png"), 0, 900)).contains(Pictures.BLUE);
    }

    @Test
    void compare() {
        assertThat(lastLine("compare @text --steps 2 --plot @all.png" + MODEL))
                .isEqualTo("plot: " + folder.resolve("all.png"));
    }

    @Test
    void classify() {
        assertThat(lastLine("classify @ --precision bf16 --epochs 2 --seed 1 --threads 1"))
                .matches("epoch 2  loss \\d\\.\\d{4}  test accuracy \\d+\\.\\d{2}%");
    }

    @Test
    void convert() throws IOException {
        Path out = folder.resolve("out.safetensors");
        assertThat(
                        lastLine(
                                "convert @weights.safetensors @out.safetensors --to f16 --rounding stochastic --seed 1 --saturate --keep no*"))
                .isEqualTo(String.format(
                        Locale.ROOT,
                        "%s: 1 of 2 tensors cast to f16; %,d bytes, from %,d",
                        out,
                        Files.size(out),
                        Files.size(folder.resolve("weights.safetensors"))));
    }

    @Test
    void inspect() throws IOException {

        JsonNode json = new ObjectMapper().readTree(output("inspect @weights.safetensors --json"));
        assertThat(json.get("metadata").isObject()).isTrue();
        JsonNode first = json.get("tensors").get(0);
        assertThat(first.fieldNames())
                .toIterable()
                .contains("name", "dtype", "shape", "min", "max", "nan", "infinite", "casts", "readable");
        assertThat(first.get("casts").fieldNames()).toIterable().contains("f16", "bf16", "f8_e4m3", "f8_e5m2");
        assertThat(first.get("casts").get("f16").fieldNames())
                .toIterable()
                .contains("overflowed", "flushed", "relative_error");
    }

    @Test
    void infoAndVersion() throws IOException {
        assertThat(lastLine("info --backend auto")).matches("  int8 +(java|onednn): .+");
        String version = lastLine("--version");
        assertThat(version).matches("mezzo \\d+\\.\\d+\\.\\d+");
        assertThat(Files.readString(Path.of("pom.xml")))
                .contains("<version>" + version.substring("mezzo ".length()) + "<");
        assertThat(output("-h")).isEqualTo(output("--help")).startsWith("Usage: mezzo");
    }
}
