package dev.mezzo.models;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.mezzo.core.DType;
import dev.mezzo.models.internal.tuning.Replies;
import dev.mezzo.nn.Layers;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.text.Message;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ChatFineTuningTest {
    private static final FineTuningOptions WHOLE_BATCHES = FineTuningTest.WHOLE_BATCHES;

    @TempDir
    Path folder;

    private Decoder model() throws IOException {
        Path copy = Fixtures.copy("qwen3", folder.resolve("model"));
        Files.writeString(
                copy.resolve("chat_template.jinja"), Fixtures.task("template").asText());
        return Decoder.load(copy);
    }

    private static List<List<Message>> conversations() throws IOException {
        return Fixtures.elements(Fixtures.task("conversations"))
                .map(texts -> IntStream.range(0, texts.size())
                        .mapToObj(i -> new Message(
                                i % 2 == 0 ? "user" : "assistant", texts.get(i).asText()))
                        .toList())
                .toList();
    }

    @Test
    void repliesAreLearnedAsInTransformers() throws IOException {
        Tensor expected = Fixtures.taskNumbers("reply_losses");
        assertThat(FineTuning.replyLoss(model(), conversations(), WHOLE_BATCHES))
                .isCloseTo(expected.toDoubleArray()[0], within(1e-5));
        Fixtures.assertClose(
                "losses",
                FineTuningTest.finish(FineTuning.onConversations(model(), conversations(), WHOLE_BATCHES)),
                expected,
                1e-4);
    }

    @Test
    void logitsInPiecesGiveTheSameGradients() throws IOException {
        List<Tensor> gradients = new ArrayList<>();
        for (int places : new int[] {1000, 3}) {
            Decoder model = model();
            Replies replies = Replies.of("test", model.encoder, conversations(), 40);
            model.run(() -> replies.summedLoss(
                            new int[] {0, 1, 2},
                            model.body,
                            Layers.children(model).get("lm_head"),
                            places))
                    .backward();
            gradients.add(Tensor.cat(
                    model.parameters().stream()
                            .map(parameter -> parameter.grad().flatten())
                            .toList(),
                    0));
        }
        Fixtures.assertClose("gradients", gradients.getLast(), gradients.getFirst(), 1e-5);
    }

    @Test
    void aConversationThatIsTooLongLosesItsEnd() throws IOException {
        List<Message> brief = conversations().getFirst();
        List<Message> tooLate = List.of(Message.user(Fixtures.STORY), Message.assistant("a"));
        List<Message> goesOn = Stream.concat(brief.stream(), tooLate.stream()).toList();
        Decoder model = model();
        double alone = FineTuning.replyLoss(model, List.of(brief), WHOLE_BATCHES);
        try (FineTuning run = FineTuning.onConversations(model, List.of(tooLate, goesOn), WHOLE_BATCHES)) {
            assertThat(run.truncated()).isEqualTo(2);
            assertThat(run.step()).isCloseTo(alone, within(1e-5));
        }
        assertThatThrownBy(() -> FineTuning.onConversations(model, List.of(tooLate), WHOLE_BATCHES))
                .hasMessageContaining("within its first 40 tokens");
        assertThatThrownBy(() -> FineTuning.onConversations(model, List.of(brief, brief.subList(0, 1)), WHOLE_BATCHES))
                .hasMessageContaining("conversation 1 has no reply");
    }

    private static FineTuning start(Decoder model) throws IOException {
        Lora.addTo(model, 2, Generator.seeded(1));
        return FineTuning.onConversations(
                model,
                conversations(),
                FineTuningOptions.DEFAULT.withBatchSize(2).withPrecision(DType.F16));
    }

    @Test
    void aResumedRunHasTheSameBitsAndItsModelKeepsTheTemplate() throws IOException {
        Decoder unbroken = model();
        Tensor losses = FineTuningTest.finish(start(unbroken));
        Path file = folder.resolve("run.safetensors");
        try (FineTuning first = start(model())) {
            IntStream.range(0, 3).forEach(_ -> first.step());
            first.save(file);
            assertThat(first.lossScale()).isEqualTo(65536.0 / (1 << first.skippedSteps()));
        }
        Decoder resumed = model();
        FineTuning second = start(resumed);
        second.resume(file);
        assertThat(FineTuningTest.finish(second).toFloatArray()).isEqualTo(losses.toFloatArray());
        resumed.save(folder.resolve("saved"));
        assertThat(FineTuning.replyLoss(Decoder.load(folder.resolve("saved")), conversations(), WHOLE_BATCHES))
                .isCloseTo(FineTuning.replyLoss(unbroken, conversations(), WHOLE_BATCHES), within(1e-5))
                .isLessThan(Fixtures.taskNumbers("reply_losses").toDoubleArray()[0]);
    }
}
