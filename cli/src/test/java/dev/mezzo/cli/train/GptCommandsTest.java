package dev.mezzo.cli.train;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.amp.Policy;
import dev.mezzo.cli.CommandRun;
import dev.mezzo.cli.Pictures;
import dev.mezzo.core.DType;
import dev.mezzo.core.Memory;
import dev.mezzo.io.Checkpoint;
import dev.mezzo.io.Safetensors;
import dev.mezzo.io.TensorFile;
import dev.mezzo.kernels.Backend;
import dev.mezzo.models.Savings;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Runs train, generate and compare as a user does. In a command line here, "@name" is a file of the test's folder. */
class GptCommandsTest {
    private static final String TEXT = "abcdez\n".repeat(30);
    private static final String TINY = " --context 4 --width 8 --heads 2 --layers 1 --batch 24 --learning-rate 0.03";

    @TempDir
    static Path folder;

    private static CommandRun trained;

    private static String validationLoss(CommandRun run) {
        return run.out().lines().toList().getLast().split(" ", -1)[2];
    }

    private static CommandRun run(String line, String... more) {
        // These tests compare bits, which only the Java back end promises.
        return CommandRun.of(Stream.concat(Arrays.stream(("--backend java " + line).split(" ")), Arrays.stream(more))
                .map(word -> word.startsWith("@") ? folder.resolve(word.substring(1)) : word)
                .toArray());
    }

    private static CommandRun succeed(String line, String... more) {
        CommandRun result = run(line, more);
        assertThat(result.status()).as(result.err()).isZero();
        return result;
    }

    @BeforeAll
    static void writeFilesAndTrain() throws IOException {
        Files.writeString(folder.resolve("text"), TEXT);
        Files.writeString(folder.resolve("other"), TEXT.replace("ab", "ba"));
        Files.writeString(folder.resolve("empty"), "");
        Files.writeString(folder.resolve("latin1"), "é" + TEXT, StandardCharsets.ISO_8859_1);

        Files.writeString(folder.resolve("utf16le"), TEXT, StandardCharsets.UTF_16LE);
        Safetensors.save(folder.resolve("plain"), Map.of("x", Tensor.zeros(1)), Map.of());
        Checkpoint.save(folder.resolve("foreign"), Map.of("random", Generator.seeded(0)), Map.of());
        Safetensors.save(folder.resolve("newer"), Map.of(), Map.of("mezzo.checkpoint", "3"));
        trained = succeed("train @text --steps 40 --save @run --plot @run.png" + TINY);
    }

    @Test
    void learnsAndEndsWithTheSummary() throws IOException {
        assertThat(trained.out())
                .matches("(?s)a.{300}\n\nvalidation loss 0\\.0\\d{3}  \\d+\\.\\d steps/s  peak \\d+ MiB\n");
        assertThat(Pictures.colors(folder.resolve("run.png"), 0, 900)).contains(Pictures.BLUE);
    }

    @ParameterizedTest
    @ValueSource(strings = {"f16", "bf16"})
    void aResumedRunEndsWithTheBitsOfAnUnbrokenOne(String precision) {
        String start = "train @text --overwrite --seed 3 --precision " + precision + TINY;
        CommandRun unbroken = succeed(start + " --steps 9 --save @whole");
        succeed(start + " --steps 3 --save @parts");
        succeed(start + " --steps 5 --resume @parts --save @parts --explain");
        CommandRun resumed = succeed("train @text --steps 9 --resume @parts --save @parts");
        assertThat(folder.resolve("parts")).hasSameBinaryContentAs(folder.resolve("whole"));
        assertThat(validationLoss(resumed)).isEqualTo(validationLoss(unbroken));
    }

    @Test
    void aRunThatSavesMemoryResumesWithItsFlagsOrWithOthers() throws IOException {
        String start =
                "train @text --overwrite --context 8 --width 64 --layers 1 --batch 4 --activations e4m3 --optimizer-bits 8 --recompute";
        succeed(start + " --steps 6 --save @whole");
        succeed(start + " --steps 3 --save @parts");
        succeed("train @text --steps 6 --resume @parts --save @wide --optimizer-bits 32 --no-recompute");
        succeed("train @text --steps 6 --resume @parts --save @parts");
        assertThat(folder.resolve("parts")).hasSameBinaryContentAs(folder.resolve("whole"));
        String average = "optimizer.model.blocks.0.up.weight.exp_avg";
        try (TensorFile narrow = TensorFile.open(folder.resolve("whole"));
                TensorFile wide = TensorFile.open(folder.resolve("wide"))) {
            assertThat(narrow.names()).contains(average + "_codes").doesNotContain(average);
            assertThat(wide.names()).contains(average).doesNotContain(average + "_codes");
        }
        assertThat(run("train @text --optimizer-bits 16").err()).contains("use 8 or 32");
        assertThat(run("train @text --activations int8").err()).contains("use e4m3 or exact");
    }

    /** The fixture is from "train --steps 40 --precision f16" with the tiny sizes. It must never be written again. */
    @Test
    void generatesAndResumesFromFormatOne() throws IOException {
        Path old = Files.copy(
                Path.of("src/test/resources/dev/mezzo/cli/train/train-1.safetensors"), folder.resolve("old"));
        Files.writeString(folder.resolve("old-text"), TEXT.replace("z", "😀"));
        assertThat(succeed("generate @old --length 7 --temperature 0").out()).isEqualTo("abcde😀\n\n");

        CommandRun resumed = succeed("train @old-text --steps 41 --resume @old --save @new");
        assertThat(Double.parseDouble(validationLoss(resumed))).isLessThan(0.01);
        try (TensorFile before = TensorFile.open(old);
                TensorFile after = TensorFile.open(folder.resolve("new"))) {
            Map<String, String> expected = new HashMap<>(Checkpoint.metadata(old));
            expected.put("step", "41");
            assertThat(Checkpoint.metadata(folder.resolve("new"))).isEqualTo(expected);
            assertThat(after.metadata()).containsEntry("mezzo.checkpoint", "2");
            assertThat(after.names()).hasSameSizeAs(before.names());
            assertThat(after.read("optimizer.steps").item()).isEqualTo(41);
        }
    }

    @Test
    void aRunStopsBetweenStepsWhenAskedAndFreesItsMemory() {
        Memory.trim();
        long live = Memory.liveBytes();
        try (TrainingRun run = new TrainingRun(
                new GptRecipe(DType.BF16, 4, 8, 2, 1, 2, 0.01, 0),
                Savings.NONE,
                Policy.standard(),
                new Corpus("text", TEXT))) {
            run.train(100, () -> run.steps() == 3);
            assertThat(run.losses()).hasSize(3);
            assertThat(run.sample(6)).hasSize(7);
        }
        assertThat(Memory.liveBytes()).isLessThanOrEqualTo(live);
    }

    @Test
    void windowsTextTrainsLikeCleanText() throws IOException {
        Files.writeString(folder.resolve("windows"), "\uFEFF" + TEXT.replace("\n", "\r\n"));
        succeed("train @windows --steps 40 --save @windows-run" + TINY);
        assertThat(folder.resolve("windows-run")).hasSameBinaryContentAs(folder.resolve("run"));
    }

    @Test
    void aCharacterBeyondTheBasicPlaneIsOneToken() throws IOException {
        Files.writeString(folder.resolve("emoji"), TEXT.replace("z", "😀"));
        assertThat(validationLoss(succeed("train @emoji --steps 40 --save @emoji-run" + TINY)))
                .isEqualTo(validationLoss(trained));
        assertThat(succeed("generate @emoji-run --prompt e😀 --length 7 --temperature 0")
                        .out())
                .isEqualTo("e😀\nabcde😀\n");
    }

    @Test
    void trainsOnTheBuiltInTextAndExplainsAStep() {
        assertThat(succeed("train --steps 1 --explain" + TINY).out())
                .contains("blocks.0.qkv", "attention", "crossEntropy", "ALWAYS", "validation loss");
    }

    @Test
    void generatesWhatItLearned() {
        assertThat(succeed("generate @run --length 13 --top-k 1").out()).isEqualTo("abcdez\nabcdez\n");
        assertThat(succeed("generate @run --length 3 --temperature 0 --prompt", "cdez\r\nab")
                        .out())
                .isEqualTo("cdez\nabcde\n");
        String hot = "generate @run --length 30 --temperature 20 --seed ";
        assertThat(succeed(hot + 1).out())
                .isEqualTo(succeed(hot + 1).out())
                .isNotEqualTo(succeed(hot + 2).out());
    }

    @Test
    @Tag("heavy")
    void comparesThePrecisionsAsTrainRunsThem() throws IOException {
        List<String> lines = succeed("compare @text --steps 40 --plot @compare.png" + TINY)
                .out()
                .lines()
                .toList();
        assertThat(lines)
                .extracting(line -> line.split(" ", -1)[0])
                .containsExactly(
                        "precision",
                        "f32",
                        "bf16",
                        "f16",
                        "int8",
                        "bf16+act",
                        "bf16+opt",
                        "bf16+rec",
                        "bf16+all",
                        "+act",
                        "plot:");
        assertThat(List.of(lines.get(2), lines.get(7))).allMatch(line -> line.contains(validationLoss(trained)));
        assertThat(Pictures.colors(folder.resolve("compare.png"), 0, 900))
                .contains(Pictures.BLUE, Pictures.ORANGE, Pictures.GREEN);
    }

    @ParameterizedTest
    @ValueSource(strings = {"f32", "bf16", "f16"})
    void aDivergingRunNamesItsFirstGuiltyOperationAndSavesNothing(String precision) {
        CommandRun result = run("train @text --save @diverged --precision " + precision + TINY.replace("0.03", "1000"));
        assertThat(result.status()).isEqualTo(1);
        assertThat(result.err().strip())
                .matches("mezzo train: the " + precision
                        + " run went non-finite at step \\d+: (the gradient of )?\\w+ in layer .+");
        assertThat(folder.resolve("diverged")).doesNotExist();
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            train @nowhere                                  | does not exist
            train @.                                        | is a folder
            train @empty                                    | has 0 characters
            train @text                                     | has 210 characters, and a context of 64 needs 641
            train @latin1                                   | not UTF-8
            train @utf16le                                  | not UTF-8
            train --stepz 3                                 | --stepz
            train --steps many                              | many
            train --steps 0                                 | --steps cannot be 0
            train --precision f64                           | cannot be f64; use f32, bf16, f16 or int8
            train --precision quarter                       | quarter
            train --width 30                                | among 4 heads
            train --heads 0                                 | --heads cannot be 0
            train --context 9000                            | use 1 to 8192
            train --learning-rate NaN                       | --learning-rate cannot be NaN
            train --width 8192 --layers 128 --batch 4096 --context 999 | training needs over
            train --save @nowhere/run                       | there is no folder
            train --save @.                                 | is a folder
            train @text --save @text                        | change the input
            train --plot @nowhere/loss.png                  | there is no folder
            train --plot @loss.svg                          | end its name with .png
            train --plot @both.png --save @both.png         | change the input
            train @other --resume @run                      | text-sha256 differs
            train @text --resume @run --width 16            | width is 8 there and 16 here
            train @text --resume @run --steps 40            | is the total
            train @text --resume @plain                     | no Mezzo checkpoint
            train @text --resume @text                      | safetensors
            generate | MODEL
            generate @nowhere                               | does not exist
            generate @newer                                 | use a newer Mezzo
            train @text --resume @newer                     | use a newer Mezzo
            generate @foreign                               | no checkpoint of the GPT
            generate @run --prompt aQ                       | U+0051
            generate @run --temperature -1                  | --temperature cannot be -1
            generate @run --top-k -1                        | --top-k cannot be -1
            generate @run --length 0                        | --length cannot be 0
            compare --plot @nowhere/all.png                 | there is no folder
            """)
    void badInputGetsOneLine(String line, String message) {
        CommandRun result = run(line);
        assertThat(result.status()).isNotZero();
        assertThat(result.out()).isEmpty();
        assertThat(result.err()).hasLineCount(1).contains(message).doesNotContain("Exception");
    }

    @Test
    @EnabledOnOs(value = OS.LINUX, architectures = "amd64")
    void learnsWithOneDnnToo() {
        try {
            CommandRun run = CommandRun.of(Stream.concat(
                            Stream.of("train", folder.resolve("text")),
                            Stream.of(("--steps 40 --precision f32 --backend onednn" + TINY).split(" ")))
                    .toArray());
            assertThat(Backend.serving(DType.F32)).isEqualTo(Backend.ONEDNN);
            assertThat(Double.parseDouble(validationLoss(run))).isLessThan(0.1);
        } finally {
            Backend.choose(Backend.AUTO);
        }
    }

    @Test
    void watchingARunChangesNothingAndReplacesOnlyAProfile() throws IOException {
        String train = "train @text --steps 12" + TINY;
        Files.writeString(folder.resolve("mine.json"), "{}");
        assertThat(run(train + " --profile @mine.json").err()).contains("--overwrite");
        assertThat(run(train + " --tensorboard @text").err()).contains("is a file");
        assertThat(run(train + " --tensorboard @both --save @both").err()).contains("name a folder outside it");
        assertThat(folder.resolve("both")).doesNotExist();

        succeed("train @text --steps 1 --profile @steps.json" + TINY);
        CommandRun watched = succeed(train + " --profile @steps.json --tensorboard @board");
        assertThat(validationLoss(watched)).isEqualTo(validationLoss(succeed(train)));
        assertThat(watched.out()).contains("profile of steps 1 to 10", "MiB at the peak");
        assertThat(Files.readAllLines(folder.resolve("steps.json")))
                .filteredOn(line -> line.contains("\"attention\""))
                .hasSize(2 * 10);
        try (Stream<Path> files = Files.list(folder.resolve("board"))) {
            String events = Files.readString(files.findFirst().orElseThrow(), StandardCharsets.ISO_8859_1);
            assertThat(events.split("train/(loss|learning_rate|skipped_steps)", -1))
                    .hasSize(4 * 12 + 1);
        }
    }
}
