package dev.mezzo.cli.pretrained;

import dev.mezzo.cli.console.Terminal;
import dev.mezzo.cli.input.Conversation;
import dev.mezzo.cli.input.HeldOut;
import dev.mezzo.models.Decoder;
import dev.mezzo.models.FineTuning;
import dev.mezzo.models.FineTuningOptions;
import dev.mezzo.text.ChatTemplate;
import dev.mezzo.text.Message;
import java.io.IOException;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** Conversations for a chat model to learn, measured by its loss on the replies of others. */
record ChatTask(
        Decoder model,
        List<List<Message>> train,
        List<List<Message>> test,
        FineTuningOptions options,
        Terminal terminal)
        implements Task {
    /** Takes over the model, and frees it if the conversations are refused. */
    static ChatTask of(
            Decoder model,
            List<Conversation> all,
            @Nullable List<Conversation> test,
            FineTuningOptions options,
            Terminal terminal)
            throws IOException {
        try {
            ChatTemplate template = model.tokenizer().chatTemplate();
            List<List<Message>> messages = checked(all, template);
            if (test != null) {
                return new ChatTask(model, messages, checked(test, template), options, terminal);
            } else if (all.size() < 2) {
                throw new IOException("%s: is the only conversation, and one is held out for testing; pass more"
                        .formatted(all.getFirst().place()));
            }
            List<List<Message>> held = HeldOut.tenth(messages);
            terminal.note(
                    "without --test, %d of the %d conversations are held out for testing", held.size(), all.size());
            return new ChatTask(model, HeldOut.rest(messages), held, options, terminal);
        } catch (IOException | RuntimeException e) {
            model.free();
            throw e;
        }
    }

    /** The library would refuse the same ones, but cannot name their lines. */
    private static List<List<Message>> checked(List<Conversation> conversations, ChatTemplate template)
            throws IOException {
        for (Conversation conversation : conversations) {
            if (conversation.messages().stream()
                    .noneMatch(message -> message.role().equals("assistant"))) {
                throw new IOException("%s: has no reply to learn; add a message of the assistant, or remove it"
                        .formatted(conversation.place()));
            }
            try {
                var _ = template.render(conversation.messages(), false);
            } catch (IllegalArgumentException e) {
                throw new IOException(conversation.place() + ": " + e.getMessage(), e);
            }
        }
        return conversations.stream().map(Conversation::messages).toList();
    }

    @Override
    public String goal() {
        return "a chat model, on the replies of the conversations";
    }

    /** Measuring first also refuses test conversations that are all too long, before the time is spent. */
    @Override
    public FineTuning start(FineTuningOptions settings) {
        terminal.note("before training, the validation loss is %.4f", FineTuning.replyLoss(model, test, options));
        FineTuning run = FineTuning.onConversations(model, train, settings);
        terminal.note("%d of %d training conversations were truncated", run.truncated(), train.size());
        return run;
    }

    @Override
    public String unit() {
        return "nats per reply token";
    }

    @Override
    public String result(double examplesPerSecond) {
        return String.format(
                Locale.ROOT,
                "validation loss %.4f  %.1f conversations/s",
                FineTuning.replyLoss(model, test, options),
                examplesPerSecond);
    }
}
