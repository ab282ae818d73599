package dev.mezzo.cli.pretrained;

import dev.mezzo.cli.console.Terminal;
import dev.mezzo.models.Chat;
import dev.mezzo.models.Decoder;
import dev.mezzo.models.Sampling;
import dev.mezzo.text.ChatTemplate;
import dev.mezzo.text.Message;
import java.io.BufferedReader;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

@Command(
        name = "chat",
        description =
                "Holds a conversation with a chat model, a message on each line, or prints its reply to --prompt.",
        sortOptions = false)
public final class ChatCommand implements Callable<Integer> {
    private static final String START_AGAIN = "/new";

    @Spec
    CommandSpec spec;

    @Mixin
    ModelOptions model;

    @Option(
            names = "--prompt",
            paramLabel = "TEXT",
            description = "Prints the reply to this message, and nothing else.")
    @Nullable
    String prompt;

    @Option(
            names = "--system",
            paramLabel = "TEXT",
            description = "The system message. Default: the template's, if it has one.")
    @Nullable
    String system;

    @Option(names = "--no-thinking", description = "Asks a model that reasons first, such as Qwen3, to reply at once.")
    boolean noThinking;

    @Mixin
    SamplingOptions choice;

    @Override
    public Integer call() throws IOException {
        model.apply();
        Sampling chosen = choice.sampling();
        Decoder decoder = Decoder.load(model.folder(), model.loadOptions());
        try (Chat chat = decoder.chat(template(decoder))) {
            Sampling sampling = choice.stoppingAt(chosen, chat.endTokens(), decoder.tokenizer());
            if (prompt == null) {
                converse(chat, sampling);
            } else {
                reply(chat, opening(), prompt, sampling);
            }
        } finally {
            decoder.free();
        }
        return 0;
    }

    private ChatTemplate template(Decoder decoder) {
        ChatTemplate template = decoder.tokenizer().chatTemplate();
        return noThinking ? template.with("enable_thinking", false) : template;
    }

    private List<Message> opening() {
        return system == null ? List.of() : List.of(Message.system(system));
    }

    private Decoder.Completion reply(Chat chat, List<Message> earlier, String text, Sampling sampling) {
        Terminal terminal = Terminal.of(spec);
        List<Message> messages =
                Stream.concat(earlier.stream(), Stream.of(Message.user(text))).toList();
        Decoder.Completion reply = chat.reply(messages, choice.length, sampling, terminal::generated);
        terminal.generated(System.lineSeparator());
        return reply;
    }

    private void converse(Chat chat, Sampling sampling) throws IOException {
        Terminal terminal = Terminal.of(spec);
        BufferedReader in = Terminal.standardInput();
        if (Terminal.isInputTyped()) {
            terminal.note("Type a message. %s starts again, and Ctrl-D ends.", START_AGAIN);
        }
        List<Message> earlier = opening();
        for (String line = terminal.ask(in); line != null; line = terminal.ask(in)) {
            if (line.strip().equals(START_AGAIN)) {
                earlier = opening();
            } else if (!line.isBlank()) {
                try {
                    if (!reply(chat, earlier, line, sampling).stopped()) {
                        terminal.note("The reply was cut short by --length, or by the model's positions.");
                    }
                    earlier = chat.messages();
                } catch (IllegalArgumentException e) {
                    // A person can go on with a shorter message, and a script must fail.
                    if (!Terminal.isInputTyped()) {
                        throw e;
                    }
                    terminal.note("%s, or type %s", String.valueOf(e.getMessage()), START_AGAIN);
                }
            }
        }
    }
}
