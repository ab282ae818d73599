package dev.mezzo.tests.scripts;

import static java.nio.file.StandardOpenOption.APPEND;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** How {@code ./build} starts Maven. */
@DisabledOnOs(OS.WINDOWS)
class BuildScriptTest {
    @TempDir
    Path folder;

    private void writeProgram(String name, String code) throws IOException {
        Path file = folder.resolve(name);
        Files.createDirectories(file.getParent());
        assertThat(Files.writeString(file, "#!/bin/sh\n" + code).toFile().setExecutable(true))
                .isTrue();
    }

    /** Runs a copy that sees only these JDKs, the first as JAVA_HOME, and a Maven that prints how it was called. */
    private ScriptRun build(String arguments, String... versions) throws IOException {
        for (String version : versions) {
            writeProgram("jdk " + version + "/bin/javac", "");
            Files.writeString(folder.resolve("jdk " + version + "/release"), "JAVA_VERSION=\"" + version + '"');
        }
        writeProgram("bin/mvn", "echo \"$JAVA_HOME: $*\"");
        Files.createDirectories(folder.resolve("launcher/conf"));
        for (String file : new String[] {"build", "launcher/conf/jdk.sh"}) {
            Files.copy(ScriptRun.ROOT.resolve(file), folder.resolve(file));
        }
        Files.writeString(
                folder.resolve("launcher/conf/jdk.sh"), "java_homes() { echo \"$JAVA_HOME\"; ls -d jdk*; }", APPEND);
        return ScriptRun.of(
                folder, "PATH=\"$PWD/bin:$PATH\" JAVA_HOME='jdk %s' bash build %s".formatted(versions[0], arguments));
    }

    @Test
    void theChecksRunOnJdk25EvenIfJavaHomeIsNewer() throws IOException {
        ScriptRun run = build("", "27", "17.0.1", "25.0.3");
        assertThat(run.out()).startsWith("jdk 25.0.3:").contains("clean verify").doesNotContain("-Dquick");
        assertThat(run.err()).isEmpty();
    }

    @Test
    void aNewerJdkAloneBuildsWithoutThemAndSaysSo() throws IOException {
        ScriptRun run = build("", "27", "17.0.1");
        assertThat(run.out()).startsWith("jdk 27:").contains("-Dquick --threads 1C clean verify");
        assertThat(run.err()).contains("without the formatter", "JDK 25");
    }

    @Test
    void aQuickBuildStaysOnTheNewerJdk() throws IOException {
        assertThat(build("-Dquick test", "27", "25").out()).startsWith("jdk 27:");
    }

    @Test
    void anOlderJdkAloneIsRefused() throws IOException {
        ScriptRun run = build("", "17.0.1");
        assertThat(run.status()).isOne();
        assertThat(run.err()).contains("no JDK 25 found");
    }

    @Test
    void mavenStartsWithTheUsersCollector() throws IOException {
        assertThat(ScriptRun.of(folder, "JAVA_TOOL_OPTIONS='-XX:+UseParallelGC -Xlog:gc' \"$ROOT/build\" --version")
                        .out())
                .contains("Using Parallel", "Apache Maven");
    }
}
