package dev.mezzo.cli;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.apache.commons.io.FileUtils;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** No command destroys an input, a model or a run. In a command line here, "@name" is a file of the test's folder. */
class OutputsTest {
    private static final String TINY = " --steps 1 --context 4 --width 4 --heads 1 --layers 1";

    @TempDir
    Path folder;

    @BeforeEach
    void writeFiles() throws IOException {
        File models = new File("../models/src/test/resources/transformers");
        FileUtils.copyDirectory(new File(models, "bert"), folder.resolve("base").toFile());
        FileUtils.copyDirectory(
                new File(models, "llama"), folder.resolve("other").toFile());
        Files.copy(folder.resolve("other/model.safetensors"), folder.resolve("run.png"));
        Files.writeString(
                folder.resolve("vocab.txt"), "text,label\n" + "a tensor,memory\nfast steps,speed\n".repeat(4));
        Files.writeString(folder.resolve("config.json"), "{\"of\": \"another program\"}");
        Files.writeString(folder.resolve("policy"), "mezzo-policy 1\n");
        Files.writeString(folder.resolve("notes.md"), "The best so far:\nmezzo-policy 1\n");
    }

    private CommandRun run(String line) {
        return CommandRun.of(Stream.of(line.replace("TINY", TINY.strip()).split(" "))
                .map(word -> word.startsWith("@") ? folder.resolve(word.substring(1)) : word)
                .toArray());
    }

    private void succeed(String line) {
        CommandRun run = run(line);
        assertThat(run.status()).as(run.err()).isZero();
    }

    private Map<Path, String> contents() throws IOException {
        Map<Path, String> contents = new TreeMap<>();
        try (Stream<Path> files = Files.walk(folder)) {
            for (Path file : files.toList()) {
                contents.put(file, Files.isDirectory(file) ? "" : Files.readString(file, ISO_8859_1));
            }
        }
        return contents;
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            finetune @base @vocab.txt --save @.                                   | not empty
            finetune @base @vocab.txt --save @. --overwrite                       | not empty
            finetune @base @vocab.txt --save @other                               | --overwrite
            finetune @base @vocab.txt --save @base --overwrite                    | change the input
            finetune @base @vocab.txt --save @base/tuned                          | change the input
            finetune @base @other/tokenizer.json --save @other --overwrite        | change the input
            finetune @base @vocab.txt --save @vocab.txt/model                     | is a file
            finetune @base @vocab.txt --plot @run.png                             | --overwrite
            convert @base @other --weights int8                                   | --overwrite
            convert @base @base/2_Dense --weights int8 --overwrite                | change the input
            convert @base @. --weights int8 --overwrite                           | not empty
            convert @base @other --to bf16                                        | --overwrite
            convert @base @other --to bf16 --overwrite                            | writes weights alone
            convert @base @base --to bf16 --overwrite                             | change the input
            convert @base @other/model.safetensors --to bf16                      | --overwrite
            convert @base @other/pytorch_model.bin --to bf16                      | --overwrite
            convert @run.png @run.png --to bf16 --overwrite                       | change the input
            tune @base @vocab.txt --tolerance 1 --save @base/model.safetensors    | change the input
            tune @base @vocab.txt --tolerance 1 --save @other/config.json         | --overwrite
            tune @base @vocab.txt --tolerance 1 --save @notes.md                  | --overwrite
            tune @base @vocab.txt --tolerance 1 --save @vocab.txt --overwrite     | change the input
            embed @base @vocab.txt --out @base/v.npy                              | change the input
            train @vocab.txt TINY --save @run.png                                 | --overwrite
            train @vocab.txt TINY --save @vocab.txt --overwrite                   | change the input
            train @vocab.txt TINY --save @policy --policy @policy --overwrite     | change the input
            train @vocab.txt TINY --save @run.png --resume @other/model.safetensors | --overwrite
            compare @vocab.txt TINY --plot @run.png                               | --overwrite
            """)
    void isRefusedBeforeTheWorkAndChangesNothing(String line, String message) throws IOException {
        Map<Path, String> before = contents();

        CommandRun run = run(line);

        assertThat(run.status()).isOne();
        assertThat(run.err()).hasLineCount(1).contains(message);
        assertThat(contents()).isEqualTo(before);
    }

    @Test
    void overwriteReplacesAWholeModelAndKeepsOtherFiles() throws IOException {
        Files.writeString(folder.resolve("other/notes.md"), "mine");
        Files.writeString(folder.resolve("other/chat_template.jinja"), "the old model's");

        succeed("finetune @base @vocab.txt --epochs 1 --save @other --overwrite");

        assertThat(folder.resolve("other/notes.md")).hasContent("mine");
        assertThat(folder.resolve("other/chat_template.jinja")).doesNotExist();
        assertThat(run("predict @other @vocab.txt").out()).hasLineCount(8).containsAnyOf("memory", "speed");
    }

    @Test
    void vectorsAndPlotsReplaceEarlierOnes() {
        for (int i = 0; i < 2; i++) {
            succeed("embed @base @vocab.txt --out @v.npy");
            succeed("train @vocab.txt TINY --plot @loss.png");
        }
    }

    @Test
    void noNameOrLineSteersTheTerminal() throws IOException {
        Files.writeString(folder.resolve("policy"), "mezzo-policy 1\nprecision \033[2J");

        assertThat(run("embed @base @vocab.txt --policy @policy --out @v.npy").err())
                .contains("\\u001b[2J")
                .doesNotContain("\033");
        assertThat(run("embed @base @\033[2J --out @v.npy").err())
                .contains("\\u001b[2J")
                .doesNotContain("\033");
        assertThat(run("embed --\033[2J").err()).doesNotContain("\033");
    }
}
