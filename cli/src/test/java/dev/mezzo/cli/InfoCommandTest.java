package dev.mezzo.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.kernels.Backend;
import java.io.PrintWriter;
import java.io.StringWriter;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** These run without oneDNN on the class path. */
class InfoCommandTest {
    private final StringWriter printed = new StringWriter();

    private int run(String... arguments) {
        PrintWriter writer = new PrintWriter(printed, true);
        return Main.commandLine().setOut(writer).setErr(writer).execute(arguments);
    }

    @AfterEach
    void restore() {
        Backend.choose(Backend.AUTO);
    }

    @Test
    void showsTheMachineAndWhyEachDtypeHasItsBackEnd() {
        assertThat(run("info")).isZero();
        assertThat(printed.toString())
                .containsPattern("CPU +\\S+")
                .containsPattern("Vectors +(128|256|512) bits")
                .containsPattern("Threads +\\d+")
                .containsPattern("bf16 +java: dev.mezzo:mezzo-onednn.* is not on the class path");
    }

    @Test
    void theFlagChoosesTheBackEnd() {
        assertThat(run("info", "--backend", "java")).isZero();
        assertThat(printed.toString()).containsPattern("Back end +java").containsPattern("bf16 +java: it was chosen");
    }

    @Test
    void askingForAMissingBackEndIsOneLineOfError() {
        assertThat(run("train", "--backend", "onednn")).isOne();
        assertThat(printed.toString().lines())
                .singleElement()
                .asString()
                .startsWith("mezzo train: backend: onednn is unavailable, since dev.mezzo:mezzo-onednn");
    }
}
