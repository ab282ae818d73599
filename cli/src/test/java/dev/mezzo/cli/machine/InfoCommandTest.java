package dev.mezzo.cli.machine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.cli.CommandRun;
import dev.mezzo.kernels.Backend;
import java.io.File;
import java.io.IOException;
import java.nio.file.Path;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;

class InfoCommandTest {
    @AfterEach
    void restore() {
        Backend.choose(Backend.AUTO);
    }

    @Test
    void showsTheMachineAndWhyEachDtypeHasItsBackEnd() {
        CommandRun run = CommandRun.of("info");
        assertThat(run.status()).isZero();
        assertThat(run.out())
                .containsPattern("CPU +\\S+")
                .containsPattern("Vectors +(128|256|512) bits")
                .containsPattern("Kernels +full speed")
                .containsPattern("Threads +\\d+")
                .containsPattern("f32 +java: Java reaches the same f32 units")
                .containsPattern("bf16 +(java|onednn): \\S+");
    }

    @Test
    void theFlagChoosesTheBackEnd() {
        assertThat(CommandRun.of("info", "--backend", "java").out())
                .containsPattern("Back end +java")
                .containsPattern("bf16 +java: it was chosen");
    }

    @Test
    @EnabledOnOs(value = OS.LINUX, architectures = "amd64")
    void theCommandShipsWithOneDnn() {
        assertThat(CommandRun.of("info", "--backend", "onednn").out())
                .containsPattern("f32 +onednn: oneDNN .* was chosen");
    }

    @Test
    void askingForAMissingBackEndIsOneLineOfError() throws IOException, InterruptedException {
        String withoutOneDnn = Stream.of(System.getProperty("java.class.path").split(File.pathSeparator, -1))
                .filter(entry -> !entry.contains("onednn"))
                .collect(Collectors.joining(File.pathSeparator));
        Process process = new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        "--add-modules=jdk.incubator.vector",
                        "--class-path",
                        withoutOneDnn,
                        "dev.mezzo.cli.Main",
                        "train",
                        "--backend",
                        "onednn")
                .redirectErrorStream(true)
                .start();
        assertThat(process.inputReader().lines().filter(line -> !line.contains("incubator")))
                .singleElement()
                .asString()
                .startsWith("mezzo train: backend: onednn is unavailable, since dev.mezzo:mezzo-onednn");
        assertThat(process.waitFor()).isOne();
    }
}
