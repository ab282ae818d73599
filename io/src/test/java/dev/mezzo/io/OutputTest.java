package dev.mezzo.io;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import dev.mezzo.io.internal.draft.FolderDraft;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

@DisabledOnOs(value = OS.WINDOWS, disabledReason = "needs symbolic links and POSIX permissions")
class OutputTest {
    private static final Map<String, String> OLD = Map.of(
            "config.json", "old labels",
            "model-00001-of-00001.safetensors", "old weights",
            "model.safetensors.index.json", "old index",
            "tokenizer.json", "old tokens",
            "2_Dense/model.safetensors", "old module",
            "onnx/model.onnx", "old export");
    private static final Map<String, String> NEW = Map.of(
            "config.json", "new labels",
            "model.safetensors", "new weights",
            "tokenizer.json", "new tokens",
            "1_Pooling/config.json", "new module");
    private static final Map<String, String> USERS =
            Map.of("notes.txt", "mine", "checkpoint-500/model.safetensors", "mine", "2024_results/config.json", "mine");

    @TempDir
    Path directory;

    private static Path fill(Path folder, Map<String, String> files) throws IOException {
        for (var file : files.entrySet()) {
            Files.createDirectories(folder.resolve(file.getKey()).getParent());
            Files.writeString(folder.resolve(file.getKey()), file.getValue());
        }
        return folder;
    }

    private static Map<String, String> withUsers(Map<String, String> model) {
        Map<String, String> all = new HashMap<>(model);
        all.putAll(USERS);
        return all;
    }

    /** What a program that knows nothing of Mezzo finds. */
    private static Map<String, String> seen(Path folder) throws IOException {
        Map<String, String> files = new HashMap<>();
        for (Path file : entries(folder)) {
            if (Files.isRegularFile(file) && !file.startsWith(folder.resolve(FolderDraft.NAME))) {
                files.put(folder.relativize(file).toString(), Files.readString(file));
            }
        }
        return files;
    }

    private static List<Path> entries(Path folder) throws IOException {
        try (Stream<Path> files = Files.walk(folder)) {
            return files.toList();
        }
    }

    private static void save(Output output) throws IOException {
        output.writeFolder(draft -> fill(draft, NEW));
    }

    private static boolean saves(FailingDisk disk, Path folder) {
        try {
            save(Output.to(disk.wrap(folder)).withOverwrite(true));
            return true;
        } catch (IOException e) {
            assertThat(e).hasMessageContaining("No space left");
            return false;
        }
    }

    @Tag("heavy")
    @ParameterizedTest(name = "links: {0}, killed: {1}")
    @CsvSource({"true, true", "true, false", "false, true", "false, false"})
    void aFolderIsWholeAfterAKillOrAFailureAtEachStep(boolean links, boolean killed) throws IOException {
        int olds = 0;
        int news = 0;
        for (int step = 0; ; step++) {
            int first = step;
            Path folder = fill(directory.resolve("model" + step), withUsers(OLD));
            FailingDisk disk = new FailingDisk(links, change -> killed ? change >= first : change == first);
            boolean saved = saves(disk, folder);
            if (disk.changes <= step) {
                break;
            }

            Map<String, String> before = seen(folder);
            Output.recover(folder);
            Map<String, String> after = seen(folder);
            assertThat(after).as("step %d", step).isIn(withUsers(OLD), withUsers(NEW));
            assertThat(!saved || after.equals(withUsers(NEW))).isTrue();
            if (links || before.containsKey("config.json")) {
                assertThat(before).as("before recovery, step %d", step).isEqualTo(after);
            }
            olds += after.equals(withUsers(OLD)) ? 1 : 0;
            news += after.equals(withUsers(NEW)) ? 1 : 0;

            save(Output.to(folder).withOverwrite(true));
            assertThat(seen(folder)).isEqualTo(withUsers(NEW));
            assertThat(entries(folder)).noneMatch(Files::isSymbolicLink);
            assertThat(folder.toFile().list()).doesNotContain(FolderDraft.NAME, "2_Dense", "onnx");
        }
        assertThat(olds).isGreaterThan(10);
        assertThat(news).isGreaterThan(10);
    }

    @Tag("heavy")
    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aFirstSaveThatIsKilledLeavesAWholeModelOrAFolderThatTheNextSaveTakes(boolean links) throws IOException {
        FailingDisk counting = new FailingDisk(links, _ -> false);
        assertThat(saves(counting, directory.resolve("counted/model"))).isTrue();
        for (int step = 0; step < counting.changes; step++) {
            int first = step;
            Path folder = directory.resolve(step + "/model");
            saves(new FailingDisk(links, change -> change >= first), folder);

            try {
                save(Output.to(folder));
            } catch (IOException e) {
                assertThat(e).hasMessageContaining("holds a model");
            }
            assertThat(seen(folder)).isEqualTo(NEW);
        }
    }

    @Test
    void aFileIsWholeAfterAKillAtEachStep() throws IOException {
        Path file = Files.writeString(directory.resolve("policy"), "old");
        for (int step = 0; step < 2; step++) {
            int first = step;
            Output output = Output.to(new FailingDisk(true, change -> change >= first).wrap(file));
            assertThatIOException()
                    .isThrownBy(() -> output.withOverwrite(true).write("new".getBytes(UTF_8)))
                    .withMessage(file + ": not written, and left as it was: No space left on device");
            assertThat(file).hasContent("old");
        }
        Output.to(file).withOverwrite(true).write("new".getBytes(UTF_8));
        assertThat(seen(directory)).isEqualTo(Map.of("policy", "new"));
    }

    @Test
    void aFirstSaveThatFailsLeavesNoFolder() {
        assertThatIOException()
                .isThrownBy(() -> Output.to(directory.resolve("runs/model")).writeFolder(draft -> {
                    fill(draft, NEW);
                    throw new IOException("File too large");
                }))
                .withMessageEndingWith("model: not written, and left as it was: File too large");
        assertThat(directory).isEmptyDirectory();
    }

    @Test
    void nothingIsReplacedUnlessAsked() throws IOException {
        fill(directory, OLD);
        Output file = Output.to(directory.resolve("config.json"));

        assertThatIOException().isThrownBy(file::checkFile).withMessageContaining("--overwrite");
        assertThatIOException().isThrownBy(() -> file.write(new byte[1])).withMessageContaining("--overwrite");
        assertThatIOException().isThrownBy(Output.to(directory)::checkFolder).withMessageContaining("--overwrite");
        assertThatIOException().isThrownBy(() -> save(Output.to(directory))).withMessageContaining("--overwrite");
        assertThat(seen(directory)).isEqualTo(OLD);
    }

    @ParameterizedTest
    @ValueSource(strings = {"config.json", "vocab.txt", "model.safetensors", ".git/HEAD", "photos/cat.jpg"})
    void aFolderWithoutAModelIsNeverTouched(String name) throws IOException {
        fill(directory, Map.of(name, "mine"));

        assertThatIOException()
                .isThrownBy(() -> save(Output.to(directory).withOverwrite(true)))
                .withMessageContaining("not empty");
        assertThat(seen(directory)).isEqualTo(Map.of(name, "mine"));
    }

    @Test
    void aFreshVolumeIsEmptyAndFilesThatComeAfterTheCheckStay() throws IOException {
        Files.createDirectory(directory.resolve("lost+found"));
        Output output = Output.to(directory).checkFolder();
        fill(directory, USERS);

        save(output);

        assertThat(seen(directory)).isEqualTo(withUsers(NEW));
    }

    @Test
    void aModelThatComesAfterTheCheckStays() throws IOException {
        Output output = Output.to(directory).checkFolder();
        fill(directory, OLD);

        assertThatIOException().isThrownBy(() -> save(output)).withMessageContaining("holds a model");
        assertThat(seen(directory)).isEqualTo(OLD);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {"base", "base/2_Dense", "base/new/deeper", "link", "link/new", "missing/../base", "dangling"})
    void aFolderIsNeverAnInputOrInsideOne(String name) throws IOException {
        Path base = fill(directory.resolve("base"), OLD);
        Files.createSymbolicLink(directory.resolve("link"), base);
        Files.createSymbolicLink(directory.resolve("dangling"), base.resolve("new"));

        assertThatIOException()
                .isThrownBy(() ->
                        save(Output.to(directory.resolve(name)).withInputs(base).withOverwrite(true)))
                .withMessageContaining("would change the input");
        assertThat(seen(base)).isEqualTo(OLD);
    }

    @ParameterizedTest
    @ValueSource(strings = {"base/config.json", "base/new.npy", "blob", "base/model.safetensors", "texts", "alias"})
    void aFileIsNeverAnInputOrInsideOne(String name) throws IOException {
        Path base = fill(directory.resolve("base"), OLD);
        Files.createSymbolicLink(base.resolve("model.safetensors"), Files.createFile(directory.resolve("blob")));
        Path texts = Files.createFile(directory.resolve("texts"));
        Files.createSymbolicLink(directory.resolve("alias"), texts);

        assertThatIOException()
                .isThrownBy(Output.to(directory.resolve(name))
                        .withInputs(base, texts)
                        .withOverwrite(true)::checkFile)
                .withMessageContaining("would change the input");
    }

    @Test
    void anInputInAModelsFolderIsSafeUnderAnyName() throws IOException {
        fill(fill(directory, withUsers(OLD)), Map.of("vocab.txt", "my words"));
        Output output = Output.to(directory).withOverwrite(true);

        assertThatIOException()
                .isThrownBy(output.withInputs(directory.resolve("vocab.txt"))::checkFolder)
                .withMessageContaining("would change the input");
        save(output.withInputs(directory.resolve("notes.txt")));
        assertThat(seen(directory)).isEqualTo(withUsers(NEW));
    }

    @ParameterizedTest
    @ValueSource(strings = {"model.safetensors", "1_Pooling"})
    void aSaveReachesNoOtherFolderThroughALink(String name) throws IOException {
        Map<String, String> others = Map.of("model.safetensors", "theirs", "1_Pooling/config.json", "theirs");
        Path other = fill(directory.resolve("other"), others);
        Path folder = fill(directory.resolve("model"), OLD);
        Files.createSymbolicLink(folder.resolve(name), other.resolve(name));

        assertThatIOException()
                .isThrownBy(() -> save(Output.to(folder).withOverwrite(true)))
                .withMessageContaining("link");
        assertThat(seen(other)).isEqualTo(others);
        assertThat(seen(folder)).containsAllEntriesOf(OLD);
    }

    @Test
    void theFolderItselfStaysAndTheWeightsStayPrivate() throws IOException {
        Path folder = fill(directory.resolve("model"), OLD);
        for (String name : OLD.keySet()) {
            Files.setPosixFilePermissions(folder.resolve(name), PosixFilePermissions.fromString("rw-------"));
        }
        Path link = Files.createSymbolicLink(directory.resolve("latest"), folder);
        Object inode = Files.getAttribute(folder, "fileKey");

        save(Output.to(link).withOverwrite(true));

        assertThat(link).isSymbolicLink();
        assertThat(Files.getAttribute(folder, "fileKey")).isEqualTo(inode);
        assertThat(Files.getPosixFilePermissions(folder.resolve("model.safetensors")))
                .isEqualTo(PosixFilePermissions.fromString("rw-------"));
    }

    @Test
    void aSecondSaveOfAFolderIsRefusedAndAReaderDisturbsNone() throws IOException {
        Output output = Output.to(fill(directory, OLD)).withOverwrite(true);

        output.writeFolder(draft -> {
            save(Output.to(draft));
            assertThatIOException().isThrownBy(() -> save(output)).withMessageContaining("another save");
            Output.recover(directory);
            assertThat(seen(directory)).isEqualTo(OLD);
        });

        assertThat(seen(directory)).isEqualTo(NEW);
    }
}
