package dev.mezzo.cli.pretrained;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.cli.CommandRun;
import dev.mezzo.models.Classifier;
import dev.mezzo.models.Decoder;
import dev.mezzo.models.TokenClassifier;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The tasks beyond labels for single texts: pairs, conversations and entities. */
class TaskCommandsTest {
    private static final Path MODELS = Path.of("../models/src/test/resources/transformers");
    private static final String CHAT =
            "{\"messages\": [{\"role\": \"user\", \"content\": \"a tensor\"}, {\"role\": \"assistant\", \"content\": \"is memory\"}]}\n";

    @TempDir
    Path folder;

    private Path write(String name, String content) throws IOException {
        return Files.writeString(folder.resolve(name), content);
    }

    private static CommandRun succeed(Object... arguments) {
        CommandRun run = CommandRun.of(arguments);
        assertThat(run.status()).as(run.err()).isZero();
        return run;
    }

    private CommandRun finetune(Path model, Path file) {
        return succeed(
                "finetune",
                model,
                file,
                "--test",
                file,
                "--epochs",
                30,
                "--learning-rate",
                0.01,
                "--save",
                folder.resolve("saved"),
                "--overwrite");
    }

    private Path chatModel() throws IOException {
        Path model = folder.resolve("chat");
        Decoder.load(MODELS.resolve("qwen3")).save(model);
        Files.writeString(
                model.resolve("chat_template.jinja"),
                "{% for m in messages %}{% if m.role == 'system' %}{{ raise_exception('no system') }}{% endif %}{{ m.role[0] }}<s>{{ m.content }}</s>{% endfor %}"
                        + "{% if add_generation_prompt %}a<s>{% endif %}");
        return model;
    }

    /** Only the second text tells the labels apart. */
    @Test
    void labelledPairsTrainAReranker() throws IOException {
        Path file = write("t.csv", "query,passage,label\n" + "a tensor,is memory,1\na tensor,fast steps,0\n".repeat(2));
        assertThat(finetune(MODELS.resolve("bert"), file).err()).contains("training a classifier of pairs");
        assertThat(succeed("predict", folder.resolve("saved"), file).out()).matches("(1\t.*\n0\t.*\n){2}");
        assertThat(Classifier.load(folder.resolve("saved")).rerank("a tensor", List.of("fast steps", "is memory")))
                .extracting(Classifier.Ranked::index)
                .containsExactly(1, 0);
    }

    @Test
    void pairsWithoutLabelsTrainAnEmbedder() throws IOException {
        Path file = write(
                "t.csv",
                "anchor,positive\na tensor,is memory\nthe loss,falls\nthreads,share a model\neach layer,has a name\n");
        CommandRun run = finetune(MODELS.resolve("bert"), file);
        assertThat(run.err())
                .contains("training an embedder")
                .containsPattern("before training, the test accuracy is \\d\\d?\\.");
        assertThat(run.out()).matches("test accuracy 100\\.00%  [\\d.]+ pairs/s  peak \\d+ MiB\n");
        assertThat(CommandRun.of(
                                "finetune",
                                MODELS.resolve("bert"),
                                file,
                                "--test",
                                write("other.csv", "text,label\na,b"))
                        .err())
                .contains("other.csv has other kinds of columns");
    }

    @Test
    void conversationsAndPromptsTrainAChatModel() throws IOException {
        Path model = chatModel();
        CommandRun run = finetune(model, write("t.jsonl", CHAT));
        assertThat(run.err()).contains("training a chat model");
        assertThat(run.out()).matches("validation loss 0\\.\\d+  [\\d.]+ conversations/s  peak \\d+ MiB\n");
        assertThat(finetune(model, write("t.csv", "prompt,completion\na tensor,is memory"))
                        .out())
                .startsWith(run.out().substring(0, 23));
    }

    @Test
    void conversationsThatCannotBeLearnedAreRefusedByTheirLine() throws IOException {
        Path model = chatModel();
        assertThat(CommandRun.of("finetune", model, write("t.jsonl", CHAT + CHAT.replace("assistant", "user")))
                        .err())
                .contains("t.jsonl, line 2: has no reply");
        assertThat(CommandRun.of("finetune", model, write("t.jsonl", CHAT + CHAT.replace("user", "system")))
                        .err())
                .contains("t.jsonl, line 2", "no system");
        assertThat(CommandRun.of("finetune", MODELS.resolve("qwen3"), write("t.jsonl", CHAT + CHAT))
                        .err())
                .contains("chat_template");
    }

    @Test
    void predictPrintsEachEntityWithItsPlaceInCodePoints() throws IOException {
        List<String> texts = List.of("", "a \uD83D\uDE00 layer has a name");
        Path model = MODELS.resolve("bert-tokens");
        List<String> lines = succeed(
                        "predict", model, write("t.txt", String.join("\n", texts)), "--aggregation", "first")
                .out()
                .lines()
                .toList();
        assertThat(lines)
                .hasSameSizeAs(TokenClassifier.load(model)
                        .entities(texts, TokenClassifier.Aggregation.FIRST)
                        .getLast())
                .hasSizeGreaterThan(1)
                .allSatisfy(line -> {
                    List<String> cells = List.of(line.split("\t"));
                    int start = Integer.parseInt(cells.get(3));
                    assertThat(cells.getFirst()).isEqualTo("2");
                    assertThat(cells.getLast())
                            .isEqualTo(new String(
                                    texts.getLast().codePoints().toArray(),
                                    start,
                                    Integer.parseInt(cells.get(4)) - start));
                });
    }
}
