package dev.mezzo.io;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ReplacementTest {
    @TempDir
    Path directory;

    @ParameterizedTest
    @ValueSource(strings = {"a.safetensors", "a.npy", "a.npz"})
    void aWriteThatFailsMidwayLeavesTheOldFileAndNothingElse(String name) throws IOException {
        Path file = Files.writeString(directory.resolve(name), "old");
        TensorStream failing = TensorStream.of(Tensor.zeros(TensorStream.PIECE + 1))
                .map(DType.F32, (piece, start) -> {
                    assertThat(file).hasContent("old");
                    if (start > 0) {
                        throw new IOException("No space left on device");
                    }
                    return piece;
                });

        assertThatIOException()
                .isThrownBy(() -> TensorFile.write(file, Map.of("x", failing), Map.of()))
                .withMessageContainingAll(name, "left as it was", "No space left");
        assertThat(file).hasContent("old");
        assertThat(directory.toFile().list()).containsExactly(name);
    }

    @ParameterizedTest
    @ValueSource(strings = {"rw-------", "rw-rw-rw-"})
    @DisabledOnOs(value = OS.WINDOWS, disabledReason = "needs POSIX permissions")
    void keepsPermissions(String permissions) throws IOException {
        Path file = Files.writeString(directory.resolve("a.npy"), "old");
        Files.setPosixFilePermissions(file, PosixFilePermissions.fromString(permissions));
        Npy.save(file, Tensor.scalar(2.5f));
        assertThat(PosixFilePermissions.toString(Files.getPosixFilePermissions(file)))
                .isEqualTo(permissions);
    }

    @Test
    @DisabledOnOs(value = OS.WINDOWS, disabledReason = "needs POSIX permissions")
    void aNewFileHasTheUsualPermissions() throws IOException {
        Npy.save(directory.resolve("a.npy"), Tensor.scalar(2.5f));
        assertThat(Files.getPosixFilePermissions(directory.resolve("a.npy")))
                .isEqualTo(Files.getPosixFilePermissions(Files.createFile(directory.resolve("plain"))));
    }

    @Test
    @DisabledOnOs(value = OS.WINDOWS, disabledReason = "needs symbolic links")
    void writesThroughALinkWhetherOrNotItsTargetExists() throws IOException {
        Path target = Files.createDirectory(directory.resolve("store")).resolve("blob");
        Path link = Files.createSymbolicLink(directory.resolve("a.npy"), Path.of("store/blob"));
        for (float value : new float[] {1, 2}) {
            Npy.save(link, Tensor.scalar(value));
            assertThat(link).isSymbolicLink();
            assertThat(Npy.load(target).item()).isEqualTo(value);
        }
    }

    @Test
    void anInterruptedWriteSaysSoAndLeavesTheOldFile() throws IOException {
        Path file = Files.writeString(directory.resolve("a.npy"), "old");
        Tensor tensor = Tensor.zeros(1);
        Thread.currentThread().interrupt();
        try {
            assertThatIOException().isThrownBy(() -> Npy.save(file, tensor)).withMessageEndingWith("was interrupted");
        } finally {
            assertThat(Thread.interrupted()).isTrue();
        }
        assertThat(file).hasContent("old");
    }

    @Test
    @DisabledOnOs(value = OS.WINDOWS, disabledReason = "needs symbolic links")
    void refusesATargetThatCannotBeAFile() throws IOException {
        Tensor tensor = Tensor.scalar(1f);
        Path loop = Files.createSymbolicLink(directory.resolve("loop"), Path.of("loop"));
        assertThatIOException().isThrownBy(() -> Npy.save(loop, tensor)).withMessageContaining("form a loop");
        assertThatIOException().isThrownBy(() -> Npy.save(directory, tensor)).withMessageContaining("is a folder");
        assertThatIOException()
                .isThrownBy(() -> Npy.save(directory.resolve("missing/a.npy"), tensor))
                .withMessageContaining("there is no folder " + directory.resolve("missing"));
    }

    @Test
    @EnabledOnOs(OS.LINUX)
    void refusesAPipeSuchAsStandardOutput() throws IOException {
        Process reader = new ProcessBuilder("cat").start();
        try {
            Path pipe = Path.of("/proc/%d/fd/0".formatted(reader.pid()));
            assertThatIOException()
                    .isThrownBy(() -> Npy.save(pipe, Tensor.zeros(1)))
                    .withMessageContaining("pipe");
            assertThatIOException().isThrownBy(() -> Npy.load(pipe)).withMessageContaining("pipe");
        } finally {
            reader.destroy();
        }
    }

    @Test
    void aSaveClearsTheDraftOfAKilledSaveAndLeavesThatOfALiveOne() throws IOException {
        Path file = directory.resolve("a.npy");
        Process stuck = new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        "--add-modules=jdk.incubator.vector",
                        "--enable-native-access=ALL-UNNAMED",
                        "--class-path=" + System.getProperty("java.class.path"),
                        StuckSave.class.getName(),
                        file.toString())
                .redirectError(ProcessBuilder.Redirect.DISCARD)
                .start();
        try {
            assertThat(stuck.inputReader().readLine()).isEqualTo("writing");
            Npy.save(file, Tensor.scalar(1f));
            assertThat(directory.toFile().list()).hasSize(2);
        } finally {
            stuck.destroyForcibly().onExit().join();
        }
        assertThat(directory.toFile().list()).hasSize(2);
        Npy.save(file, Tensor.scalar(2f));
        assertThat(directory.toFile().list()).containsExactly("a.npy");
    }

    @Test
    void twoSavesOfOneFileMayOverlap() throws IOException {
        Path file = directory.resolve("a.npy");
        TensorStream outer = TensorStream.of(Tensor.scalar(1f)).map(DType.F32, (piece, _) -> {
            Npy.save(file, Tensor.scalar(2f));
            return piece;
        });
        TensorFile.write(file, Map.of("a", outer), Map.of());
        assertThat(Npy.load(file).item()).isEqualTo(1);
        assertThat(directory.toFile().list()).containsExactly("a.npy");
    }

    /** Starts to save a file, and waits in the middle for input that never comes. */
    static final class StuckSave {
        private StuckSave() {}

        public static void main(String[] arguments) throws IOException {
            TensorStream waiting = TensorStream.of(Tensor.zeros(1)).map(DType.F32, (piece, _) -> {
                System.out.println("writing");
                return piece.add(System.in.read());
            });
            TensorFile.write(Path.of(arguments[0]), Map.of("a", waiting), Map.of());
        }
    }
}
