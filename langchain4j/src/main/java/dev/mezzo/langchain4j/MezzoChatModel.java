package dev.mezzo.langchain4j;

import dev.langchain4j.data.message.AiMessage;
import dev.langchain4j.model.chat.ChatModel;
import dev.langchain4j.model.chat.StreamingChatModel;
import dev.langchain4j.model.chat.request.ChatRequest;
import dev.langchain4j.model.chat.response.ChatResponse;
import dev.langchain4j.model.output.FinishReason;
import dev.langchain4j.model.output.TokenUsage;
import dev.mezzo.models.Chat;
import dev.mezzo.models.Decoder;
import dev.mezzo.models.Sampling;
import dev.mezzo.text.ChatTemplate;
import dev.mezzo.text.Message;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Executor;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Replies with a {@link Decoder}, through its folder's chat template. It keeps the cache of the last conversation, so a request that continues
 * that one reads only what is new. Many threads may share it.
 */
public final class MezzoChatModel implements ChatModel, AutoCloseable {
    private static final int DEFAULT_MAX_TOKENS = 1024;

    private final Decoder decoder;
    private final ChatTemplate template;
    private final Supplier<Sampling> sampling;
    private final int maxTokens;
    private final AtomicReference<@Nullable Chat> idle = new AtomicReference<>();
    private volatile boolean closed;

    /** Draws tokens as the folder says, with a new seed for each request, and at most 1,024 for a reply. */
    public MezzoChatModel(Decoder decoder) {
        this(
                decoder,
                decoder.tokenizer().chatTemplate(),
                () -> Sampling.seeded(ThreadLocalRandom.current().nextLong()),
                DEFAULT_MAX_TOKENS);
    }

    /** Uses these settings for whatever a request leaves out. The seed is fixed, so the same request gets the same reply. */
    public MezzoChatModel(Decoder decoder, Sampling sampling, int maxTokens) {
        this(decoder, decoder.tokenizer().chatTemplate(), sampling, maxTokens);
    }

    /** Also takes a template from the decoder's tokenizer, such as one with Qwen3's {@code enable_thinking} set. */
    public MezzoChatModel(Decoder decoder, ChatTemplate template, Sampling sampling, int maxTokens) {
        this(decoder, template, () -> sampling, maxTokens);
    }

    private MezzoChatModel(Decoder decoder, ChatTemplate template, Supplier<Sampling> sampling, int maxTokens) {
        if (maxTokens < 1) {
            throw new IllegalArgumentException("MezzoChatModel: maxTokens is %d; pass 1 or more".formatted(maxTokens));
        }
        this.decoder = decoder;
        this.sampling = sampling;
        this.maxTokens = maxTokens;
        this.template = template;
    }

    /** Returns this model as one that streams, and writes each reply on a new thread. */
    public StreamingChatModel streaming() {
        return streaming(reply -> Thread.ofPlatform().name("mezzo-chat").start(reply));
    }

    /** Returns this model as one that streams, and writes each reply on an executor. */
    public StreamingChatModel streaming(Executor executor) {
        return new StreamedReplies(this, executor);
    }

    @Override
    public ChatResponse doChat(ChatRequest request) {
        return reply(request, _ -> {});
    }

    ChatResponse reply(ChatRequest request, Consumer<String> onText) {
        List<Message> messages = ChatRequests.messages(request);
        Sampling chosen = ChatRequests.sampling(request, sampling.get());
        Chat kept = idle.getAndSet(null);
        Chat chat = kept == null ? decoder.chat(template) : kept;
        try {
            Decoder.Completion reply = chat.reply(
                    messages, Objects.requireNonNullElse(request.maxOutputTokens(), maxTokens), chosen, onText);
            FinishReason cutShort = Thread.currentThread().isInterrupted() ? FinishReason.OTHER : FinishReason.LENGTH;
            return ChatResponse.builder()
                    .aiMessage(AiMessage.from(reply.text()))
                    .tokenUsage(new TokenUsage(chat.promptTokens(), reply.tokens()))
                    .finishReason(reply.stopped() ? FinishReason.STOP : cutShort)
                    .build();
        } finally {
            keep(chat);
            if (closed) {
                keep(null);
            }
        }
    }

    private void keep(@Nullable Chat chat) {
        Chat replaced = idle.getAndSet(chat);
        if (replaced != null) {
            replaced.close();
        }
    }

    /** Frees the cache, and keeps none from now on. Replies that are under way go on, and the decoder is not freed. */
    @Override
    public void close() {
        closed = true;
        keep(null);
    }
}
