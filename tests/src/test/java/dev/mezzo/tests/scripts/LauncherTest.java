package dev.mezzo.tests.scripts;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.io.Safetensors;
import dev.mezzo.io.TensorFile;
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
    private static final String MODELS = "MODELS=\"$ROOT/models/src/test/resources/transformers\"; ";
    private static final String TINY = " --context 4 --width 16 --heads 1 --layers 1";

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
    @CsvSource({"JAVA_TOOL_OPTIONS=-XX:+UseZGC, The Z", "JDK_JAVA_OPTIONS=@flags, Parallel"})
    void theUserChoosesTheCollector(String setting, String collector) throws IOException {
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

    @ParameterizedTest
    @ValueSource(
            strings = {
                "--help",
                "inspect a.safetensors",
                "predict \"$MODELS/bert-classifier\" flags",
                "generate \"$MODELS/llama\""
            })
    void aFullDiskUnderStandardOutputIsAnError(String command) throws IOException {
        ScriptRun run = ScriptRun.of(folder, MODELS + "\"$MEZZO\" " + command + " >/dev/full");

        assertThat(run.status()).isOne();
        assertThat(run.err().lines()).last().asString().contains("cannot write to standard output: No space left");
    }

    @Test
    void aFileGetsProgressAsAFewPlainLines() throws IOException {
        String err = succeed("\"$MEZZO\" train --steps 50" + TINY).err();

        assertThat(err).contains("50/50").doesNotContain("\r", "\033");
        assertThat(err.lines()).hasSizeLessThan(6);
    }

    /** The limit on a file's size stands in for a full disk. */
    @ParameterizedTest
    @ValueSource(
            strings = {
                "train --steps 1 --save run --overwrite" + TINY,
                "train --steps 1 --plot run.png --overwrite" + TINY,
                "convert \"$MODELS/llama\" model --weights int8 --overwrite",
                "finetune \"$MODELS/llama\" text --save model --overwrite",
                "embed \"$MODELS/bert\" text --out run.npy --overwrite"
            })
    void aFullDiskLeavesTheOldOutput(String command) throws IOException {
        Files.writeString(folder.resolve("text"), "to be or not to be\n".repeat(200));
        String listing = "find model run* -type f | sort | xargs cksum; find . -name '*mezzo*'";
        String before = succeed(
                        MODELS + "cp -r \"$MODELS/bert\" model; echo old | tee run run.npy >run.png; " + listing)
                .out();

        ScriptRun run = ScriptRun.of(
                folder, MODELS + "ulimit -f 4; MEZZO_OPTS=-XX:-UsePerfData \"$MEZZO\" --backend java " + command);

        assertThat(run.status()).isOne();
        assertThat(run.err()).contains("not written, and left as it was: File too large");
        assertThat(succeed(listing).out()).isEqualTo(before);
    }

    /** Sends the signal once the run has shown its progress, and after doing what {@code meanwhile} says. */
    private ScriptRun stopped(String command, String meanwhile) throws IOException {
        return ScriptRun.of(folder, MODELS + """
        : >log; "$MEZZO" %s 2>log &
        until grep -q '%%' log || ! kill -0 $!; do sleep 0.1; done
        %s; kill $!; wait $!; status=$?
        cat log >&2; exit $status
        """.formatted(command, meanwhile));
    }

    @Test
    void aSaveThatFailsAfterCtrlCIsAnError() throws IOException {
        Files.createDirectory(folder.resolve("runs"));

        ScriptRun run = stopped("train --steps 10000000 --save runs/a" + TINY, "rmdir runs");

        assertThat(run.status()).isOne();
        assertThat(run.err()).contains("runs/a: there is no folder");
    }

    @Test
    void ctrlCSavesAFineTuningThatTheSameCommandResumes() throws IOException {
        Files.writeString(folder.resolve("text"), "to be or not to be\n".repeat(400));
        String command = "finetune \"$MODELS/llama\" text --epochs 10000 --save model";

        // A job in the background ignores SIGINT, so it gets SIGTERM, and a clean stop has the signal's status.
        assertThat(stopped(command, ":").status()).isEqualTo(143);
        ScriptRun again = stopped(command, ":");

        assertThat(again.status()).isEqualTo(143);
        assertThat(again.err()).contains("resuming after step", "repeat the command");
        assertThat(folder.resolve("model").toFile().list()).contains("config.json", "finetune-checkpoint.safetensors");
    }

    @Test
    void embedStreamsAPipeThatOutweighsItsMemory() throws IOException {
        succeed(MODELS + """
        yes "$(printf '%05000d' 0)" | head -n 20000 |
        MEZZO_OPTS=-Xmx64m "$MEZZO" embed "$MODELS/bert" /dev/stdin --out v.npy
        """);

        try (TensorFile vectors = TensorFile.open(folder.resolve("v.npy"))) {
            assertThat(vectors.shape("v").size(0)).isEqualTo(20_000);
        }
    }
}
