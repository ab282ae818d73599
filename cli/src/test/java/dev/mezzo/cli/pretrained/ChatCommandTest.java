package dev.mezzo.cli.pretrained;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.cli.CommandRun;
import dev.mezzo.models.Chat;
import dev.mezzo.models.Decoder;
import dev.mezzo.models.Sampling;
import dev.mezzo.text.Message;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class ChatCommandTest {
    private static final Path FOLDER = Path.of("../models/src/test/resources/chat");

    private static String replies(String... texts) throws IOException {
        Decoder decoder = Decoder.load(FOLDER);
        try (Chat chat = decoder.chat()) {
            chat.add(Message.system("be short"));
            return Stream.of(texts)
                    .map(text -> chat.send(text, 12, Sampling.seeded(3).withPresencePenalty(1.5))
                                    .text() + "\n")
                    .collect(Collectors.joining());
        } finally {
            decoder.free();
        }
    }

    private static CommandRun chat(String... more) {
        return CommandRun.of(Stream.concat(
                        Stream.of(
                                "chat",
                                FOLDER,
                                "--system",
                                "be short",
                                "--length",
                                12,
                                "--seed",
                                3,
                                "--presence-penalty",
                                1.5),
                        Stream.of(more))
                .toArray());
    }

    @Test
    void aPromptGetsOneReplyAndNothingElse() throws IOException {
        String reply = replies("a tensor");
        assertThat(reply).hasSizeGreaterThan(8);
        assertThat(chat("--prompt", "a tensor")).isEqualTo(new CommandRun(0, reply, ""));
        String stop = reply.substring(4, 8);
        assertThat(chat("--prompt", "a tensor", "--stop-string", stop).out())
                .isEqualTo(reply.substring(0, reply.indexOf(stop)) + "\n");
    }

    @Test
    void eachLineIsATurn() throws IOException {
        InputStream original = System.in;
        System.setIn(new ByteArrayInputStream(
                "\uFEFFa tensor\r\n\r\neach layer\n/new\neach layer".getBytes(StandardCharsets.UTF_8)));
        try {
            assertThat(chat().out()).isEqualTo(replies("a tensor", "each layer") + replies("each layer"));
        } finally {
            System.setIn(original);
        }
    }

    @Test
    void aModelWithoutATemplateIsRefused() {
        CommandRun run = CommandRun.of("chat", FOLDER.resolveSibling("transformers/llama"), "--prompt", "hi");
        assertThat(run.status()).isEqualTo(1);
        assertThat(run.err()).contains("chat_template.jinja");
    }
}
