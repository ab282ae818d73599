package dev.mezzo.tests.scripts;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** Needs a process of its own for the variables. Its endpoint is no address, so that not even a bug could make it connect. */
@EnabledOnOs(OS.LINUX)
class PullCommandTest {
    @Test
    void offlineItPrintsTheFolderOfARevisionInTheCache(@TempDir Path folder) throws IOException {
        String commit = "c".repeat(40);
        Path snapshot = Files.createDirectories(folder.resolve("hub/models--someone--tiny/snapshots/" + commit));
        ScriptRun run = ScriptRun.of(
                folder,
                "HF_ENDPOINT=none HF_HOME='%s' \"$MEZZO\" pull someone/tiny --revision %s".formatted(folder, commit));
        assertThat(run.out()).as(run.err()).isEqualTo(snapshot + "\n");
        assertThat(run.status()).isZero();
    }
}
