package dev.mezzo.models;

import dev.mezzo.amp.Autocast;
import dev.mezzo.models.internal.texts.Continuation;
import dev.mezzo.models.internal.texts.GenerationConfig;
import dev.mezzo.models.internal.texts.PromptCache;
import dev.mezzo.models.internal.texts.TextEncoder;
import dev.mezzo.text.ChatTemplate;
import dev.mezzo.text.ChatTokens;
import dev.mezzo.text.Message;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * A conversation with a {@link Decoder}. It keeps the keys and values of what it has read, so each turn reads only the part of its
 * prompt that is new. For one thread at a time; many chats may share a model, whose weights must not change meanwhile.
 *
 * {@snippet :
 * try (Chat chat = decoder.chat()) {
 *     chat.send("What is a tensor?", 200, Sampling.seeded(0), System.out::print);
 * }
 * }
 */
public final class Chat implements AutoCloseable {
    private final Decoder decoder;
    private final ChatTemplate template;
    private final GenerationConfig generation;
    private final PromptCache cache;
    private List<Message> messages = List.of();
    private int promptTokens;

    /** What the cache was computed under. */
    private Autocast.Settings precision = Autocast.current();

    Chat(Decoder decoder, ChatTemplate template, GenerationConfig folder) {
        this.decoder = decoder;
        this.template = template;
        this.generation = folder.alsoStoppingAt(endOfTurn(template, decoder.encoder));
        this.cache = new PromptCache(decoder.newCaches());
    }

    /** Returns the special token with which a template closes a reply, if any. Many folders name only the one that ends a text. */
    private static long[] endOfTurn(ChatTemplate template, TextEncoder encoder) {
        ChatTokens example;
        try {
            example = template.encodeWithReplies(List.of(Message.user("a"), Message.assistant("b")));
        } catch (IllegalArgumentException _) {
            // It may take other messages, and says why if it does not.
            return new long[0];
        }
        long[] ids = example.ids();
        boolean[] inReply = example.replyMask();
        return IntStream.range(0, ids.length)
                .filter(i -> inReply[i])
                .mapToLong(i -> ids[i])
                .reduce((_, later) -> later)
                .stream()
                .filter(encoder::isSpecial)
                .toArray();
    }

    /** Returns the conversation so far, which later turns do not change. */
    public List<Message> messages() {
        return messages;
    }

    /** Adds a message without asking for a reply, such as the system's. */
    public void add(Message message) {
        messages = followedBy(messages, Objects.requireNonNull(message, "add: the message is null; pass one"));
    }

    /** Adds a user's message and the model's reply, and returns the reply. */
    public Decoder.Completion send(String text, int maxTokens, Sampling sampling) {
        return send(text, maxTokens, sampling, _ -> {});
    }

    /** As {@link #send(String, int, Sampling)}, and hands over each piece of the reply as it is written, in whole characters. */
    public Decoder.Completion send(String text, int maxTokens, Sampling sampling, Consumer<String> onText) {
        return reply(followedBy(messages, Message.user(text)), maxTokens, sampling, onText);
    }

    /**
     * Replies to a whole conversation, which with the reply then replaces {@link #messages}. The reply ends as {@link
     * Decoder#generate(long[], int, Sampling, LongConsumer)} says, with {@link #endTokens} as the model's own. A call that throws, as
     * {@code onText} may, changes no message.
     *
     * @throws IllegalArgumentException if the template refuses the messages, or they leave no room for a reply
     */
    public Decoder.Completion reply(
            List<Message> conversation, int maxTokens, Sampling sampling, Consumer<String> onText) {
        List<Message> given = List.copyOf(conversation);
        long[] prompt = template.encode(given, true);
        if (prompt.length >= decoder.positions()) {
            throw new IllegalArgumentException(
                    "chat: the conversation has %d tokens, and the model has %d positions; send fewer or shorter messages"
                            .formatted(prompt.length, decoder.positions()));
        }
        if (!precision.equals(Autocast.current())) {
            cache.close();
            precision = Autocast.current();
        }
        Sampler sampler = sampling.sampler(generation, prompt);
        // A reply is a text of its own, whose first word has no space before it.
        Continuation text = new Continuation(decoder.tokenizer(), new long[0], sampler.stopStrings(), onText);
        Decoder.Completion reply = decoder.complete(prompt, maxTokens, sampler, cache, text);
        messages = followedBy(given, Message.assistant(reply.text()));
        promptTokens = prompt.length;
        return reply;
    }

    /** Returns how many tokens the prompt of the last reply had, the template's included, or 0 before the first. */
    public int promptTokens() {
        return promptTokens;
    }

    /** Returns the tokens that end a reply: the model's {@link Decoder#endTokens}, and the one with which the template closes its turn. */
    public long[] endTokens() {
        return generation.stopTokens().clone();
    }

    /** Frees the keys and values now. The messages stay, and another turn would read them all again. */
    @Override
    public void close() {
        cache.close();
    }

    private static List<Message> followedBy(List<Message> earlier, Message message) {
        return Stream.concat(earlier.stream(), Stream.of(message)).toList();
    }
}
