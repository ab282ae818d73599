package dev.mezzo.tests.scripts;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.io.Safetensors;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

@Tag("heavy")
@EnabledOnOs(OS.LINUX)
class LauncherTest {
    @TempDir
    Path folder;

    @BeforeEach
    void writeFiles() throws IOException {
        Safetensors.save(folder.resolve("a.safetensors"), Map.of("weight", Tensor.ones(2)), Map.of());
        Files.writeString(folder.resolve("flags"), "-XX:+UseParallelGC");
    }

    private ScriptRun succeed(String line) throws IOException {
        ScriptRun run = ScriptRun.of(folder, line);
        assertThat(run.status()).as("%s", run).isZero();
        return run;
    }

    @ParameterizedTest
    @ValueSource(strings = {"info", "inspect a.safetensors"})
    void theJvmsOwnErrorGoesToStandardError(String command) throws IOException {
        ScriptRun run = ScriptRun.of(folder, "MEZZO_OPTS='-Xms2g -Xmx1g' \"$MEZZO\" " + command);
        assertThat(run.status()).isOne();
        assertThat(run.out()).isEmpty();
        assertThat(run.err()).contains("Initial heap size");
    }

    @Test
    void theJvmSaysNothingOfTheTuning() throws IOException {
        ScriptRun run = succeed("\"$MEZZO\" info");
        assertThat(run.out()).startsWith("CPU").contains("Kernels   full speed");
        assertThat(run.err().lines()).singleElement().asString().contains("incubator");
    }

    @Test
    void c2CompilesTheKernelsAlone() throws IOException {
        String compiled = succeed("""
                MEZZO_OPTS=-XX:+PrintCompilation "$MEZZO" train --steps 30 --width 32 --layers 1 --backend java
                """).err();
        List<String> byC2 = compiled.lines()
                .filter(line -> line.matches(".* 4 +dev.mezzo.*"))
                .toList();
        assertThat(byC2).isNotEmpty().allMatch(line -> line.contains("dev.mezzo.kernels"));
    }

    @Test
    void aSlowJvmGetsOneLineOfWarningAndOneInInfo() throws IOException {
        ScriptRun run = succeed("MEZZO_OPTS='-XX:-UseFMA -XX:TieredStopAtLevel=1' \"$MEZZO\" info");
        assertThat(run.out()).containsPattern("Kernels   slow: .*UseFMA.*TieredStopAtLevel");
        assertThat(run.err().lines()).hasSize(2).last().asString().startsWith("WARNING: Mezzo may run");
    }

    @ParameterizedTest
    @CsvSource({
        "JAVA_TOOL_OPTIONS=-XX:+UseZGC, The Z",
        "JDK_JAVA_OPTIONS=-XX:+UseG1GC, G1",
        "_JAVA_OPTIONS=-XX:+UseParallelGC, Parallel",
        "JDK_JAVA_OPTIONS=@flags, Parallel",
        "JAVA_TOOL_OPTIONS=-XX:VMOptionsFile=flags, Parallel",
        "MEZZO_OPTS='-XX:+UseG1GC -Xlog:gc', G1",
        "JAVA_TOOL_OPTIONS=-XX:+UseGCOverheadLimit, Serial"
    })
    void theUsersCollectorReplacesTheLaunchers(String setting, String collector) throws IOException {
        assertThat(succeed("MEZZO_OPTS=-Xlog:gc %s \"$MEZZO\" inspect a.safetensors".formatted(setting))
                        .out())
                .contains("Using " + collector, "weight");
    }

    @ParameterizedTest
    @ValueSource(strings = {"LC_ALL=C", "LANG=xx_XX.UTF-8"})
    void pathsPromptsAndOutputKeepTheirAccentsInAnAsciiLocale(String locale) throws IOException {
        Files.writeString(folder.resolve("text"), "café au lait ".repeat(20));
        assertThat(succeed("""
                        export %s
                        mkdir été && cd été && cp ../text thé.txt &&
                        "$MEZZO" train thé.txt --steps 1 --context 4 --width 4 --heads 1 --layers 1 --save thé.st >&2 &&
                        "$MEZZO" generate thé.st --prompt café --length 1
                        status=$?
                        cd .. && rm -r été && exit $status
                        """.formatted(locale)).out()).startsWith("café");
    }

    @Test
    void withoutTheLauncherTheErrorNamesTheLocale() throws IOException {
        ScriptRun run = ScriptRun.of(folder, """
                LC_ALL=C "$JAVA_HOME/bin/java" -cp "$MEZZO_CLASSPATH" dev.mezzo.cli.Main generate a.safetensors --prompt café
                """);
        assertThat(run.status()).isEqualTo(2);
        assertThat(run.err().lines()).singleElement().asString().contains("'caf??'", "locale", "LC_ALL=C.UTF-8");
    }
}
