package dev.mezzo.tests;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.cli.Main;
import dev.mezzo.io.Safetensors;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Function;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A command that is killed outright, as by SIGKILL, leaves the old file or the new one, whole. */
@Tag("heavy")
class KillTest {
    @TempDir
    Path directory;

    @Test
    void convert() throws IOException {
        Path in = directory.resolve("in");
        try (var _ = MemoryScope.open()) {
            Tensor values = Tensor.arange(1 << 19).mul(0.5);
            Safetensors.save(in, Map.of("a", values, "b", values.neg()), Map.of());
        }

        killWhileWriting(in, file -> List.of("convert", in.toString(), file, "--to", "f64", "--overwrite"), 0, 0.5, 1);
    }

    @Test
    void trainAndSave() throws IOException {
        Path text = Files.writeString(directory.resolve("text"), "to be or not to be ".repeat(20));
        Function<String, List<String>> command = file -> {
            List<String> words = new ArrayList<>(List.of("train", text.toString(), "--save", file));
            words.addAll(List.of("--overwrite", "--steps=1", "--context=1", "--batch=64", "--width=32", "--layers=1"));
            return words;
        };
        killWhileWriting(Files.writeString(directory.resolve("old"), "an earlier checkpoint"), command, 0.3, 0.8);
    }

    /** Kills as soon as the old file is touched, and then once when each share of the new one has been written. */
    private void killWhileWriting(Path old, Function<String, List<String>> command, double... shares)
            throws IOException {
        Path replaced = killAt(Long.MAX_VALUE, old, command);
        assertThat(Files.mismatch(replaced, old)).isNotNegative();
        try (var _ = MemoryScope.open()) {
            assertThat(Safetensors.load(replaced)).hasSizeGreaterThan(1);
        }

        // On a busy machine a kill may come too late, so this goes on until one has not.
        boolean interruptedAWrite = false;
        for (int moment = 0; moment < shares.length || (!interruptedAWrite && moment < 20); moment++) {
            long written = (long) (shares[moment % shares.length] * (double) Files.size(replaced));
            Path file = killAt(written, old, command);
            if (Files.mismatch(file, old) < 0) {
                interruptedAWrite |= draftSize(file) >= 0;
            } else {
                assertThat(Files.mismatch(file, replaced))
                        .as("the first wrong byte, killed after %d", written)
                        .isNegative();
            }
        }
        assertThat(interruptedAWrite).isTrue();
    }

    /** Runs the command on a copy of the old file until that changes or a draft has some size, and returns the copy. */
    private Path killAt(long draftBytes, Path old, Function<String, List<String>> command) throws IOException {
        Path file = Files.copy(old, Files.createTempDirectory(directory, "run").resolve("model.safetensors"));
        long oldBytes = Files.size(old);
        Process process = Jvm.start(Main.class, command.apply(file.toString()));
        try {
            while (process.isAlive() && file.toFile().length() == oldBytes && draftSize(file) < draftBytes) {
                LockSupport.parkNanos(500_000);
            }
            if (!process.isAlive()) {
                Jvm.assertSucceeds(process);
            }
        } finally {
            process.destroyForcibly().onExit().join();
        }
        return file;
    }

    /** Returns the size of whatever else is in the file's folder, or -1. */
    private static long draftSize(Path file) {
        return Arrays.stream(
                        Objects.requireNonNull(file.toFile().getParentFile().listFiles()))
                .filter(other -> !other.equals(file.toFile()))
                .mapToLong(File::length)
                .max()
                .orElse(-1);
    }
}
