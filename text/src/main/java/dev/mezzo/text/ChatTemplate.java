package dev.mezzo.text;

import static dev.mezzo.text.internal.jinja.TracedText.TEMPLATE;

import dev.mezzo.text.internal.jinja.JinjaTemplate;
import dev.mezzo.text.internal.jinja.TemplateException;
import dev.mezzo.text.internal.jinja.TracedText;
import dev.mezzo.text.internal.pipeline.OffsetTrimming;
import dev.mezzo.text.internal.pipeline.Pipeline;
import dev.mezzo.text.internal.pipeline.PlainText;
import dev.mezzo.text.internal.pipeline.Tokens;
import dev.mezzo.text.json.Field;
import java.time.LocalDateTime;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntPredicate;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Turns messages into a model's prompt, as transformers' {@code apply_chat_template} does. It is immutable, and many
 * threads may use one.
 *
 * <p>The methods throw an {@link IllegalArgumentException} if there are no messages, if the template refuses them, as
 * many do when the roles do not alternate, or if it fails or passes its limits on steps and output.
 */
public final class ChatTemplate {
    /** The origin of a variable's text. That of a message's is its index plus one. */
    private static final int VARIABLE = -1;

    private static final int MAX_REASON_LENGTH = 400;

    private final Pipeline pipeline;
    private final JinjaTemplate template;
    private final String place;
    private final Map<String, Object> variables;

    /** Added tokens that mark turns without being special, as DeepSeek's do. */
    private final BitSet turnTokens;

    /** Added tags that the template spells, such as those of tools and of reasoning. Only the assistant may write them. */
    private final BitSet tags;

    /** @throws IllegalArgumentException if the source cannot be parsed */
    ChatTemplate(Pipeline pipeline, String source, String place) {
        this.pipeline = pipeline;
        this.place = place;
        try {
            template = new JinjaTemplate(source);
        } catch (TemplateException e) {
            throw failure("chatTemplate", e);
        }
        variables = new HashMap<>();
        pipeline.specialTokensByRole().forEach((role, token) -> variables.put(role, TracedText.of(token)));
        variables.put("tools", JinjaTemplate.value(null, VARIABLE));
        variables.put("documents", JinjaTemplate.value(null, VARIABLE));
        turnTokens = findTurnTokens();
        tags = addedTokensIn(source, token -> token.startsWith("<") || token.startsWith("["));
    }

    private ChatTemplate(ChatTemplate other, Map<String, Object> variables) {
        this.pipeline = other.pipeline;
        this.template = other.template;
        this.place = other.place;
        this.turnTokens = other.turnTokens;
        this.tags = other.tags;
        this.variables = variables;
    }

    /**
     * Returns this template with a further variable, such as Qwen3's {@code enable_thinking}, or {@code tools}. Strings
     * in it stay text as a message's do, unless the name ends in {@code _token}.
     *
     * @param value a string, number, boolean or null, or a list or map of such values
     * @throws IllegalArgumentException if the value is anything else, or the name is that of an argument of {@link #render}
     */
    public ChatTemplate with(String name, @Nullable Object value) {
        if (name.equals("messages") || name.equals("add_generation_prompt")) {
            throw new IllegalArgumentException(
                    "with: %s is no variable to set; pass it to render or encode".formatted(name));
        }
        Map<String, Object> more = new HashMap<>(variables);
        try {
            more.put(name, JinjaTemplate.value(value, name.endsWith("_token") ? TEMPLATE : VARIABLE));
        } catch (IllegalArgumentException e) {
            throw new IllegalArgumentException(
                    "with: the value of %s %s; pass strings, numbers and booleans, or lists and maps of them"
                            .formatted(name, e.getMessage()),
                    e);
        }
        return new ChatTemplate(this, more);
    }

    /**
     * Returns the prompt as text. For its ids call {@link #encode}, since the text no longer tells the template's special
     * tokens from those that a message spells.
     *
     * @param addGenerationPrompt whether it ends with the start of the assistant's turn
     */
    public String render(List<Message> messages, boolean addGenerationPrompt) {
        return render("render", messages, addGenerationPrompt, now()).toString();
    }

    /**
     * Returns the ids of the prompt. Inside a message, special tokens and those that mark turns are ordinary text.
     *
     * @param addGenerationPrompt whether it ends with the start of the assistant's turn
     */
    public long[] encode(List<Message> messages, boolean addGenerationPrompt) {
        return tokens(render("encode", messages, addGenerationPrompt, now()), messages)
                .ids();
    }

    /**
     * Returns the ids that {@code encode(messages, false)} gives, and which of them are the assistant's replies. A reply is
     * what the model would generate after the prompt for its turn, up to and including the token that ends the turn.
     */
    public ChatTokens encodeWithReplies(List<Message> messages) {
        LocalDateTime now = now();
        TracedText text = render("encodeWithReplies", messages, false, now);
        Tokens tokens = tokens(text, messages);
        boolean[] mask = new boolean[tokens.size()];
        for (int i = 0; i < messages.size(); i++) {
            if (messages.get(i).role().equals("assistant")) {
                markReply(text, i + 1, promptLength(messages.subList(0, i), text, now), tokens, mask);
            }
        }
        return new ChatTokens(tokens.ids(), mask);
    }

    /** Returns -1 if the conversation does not start with that prompt, as when a template rewrites earlier turns. */
    private int promptLength(List<Message> before, TracedText conversation, LocalDateTime now) {
        try {
            String prompt = template.render(values(before, true), now).toString();
            return conversation.toString().startsWith(prompt) ? prompt.length() : -1;
        } catch (TemplateException e) {
            return -1;
        }
    }

    private void markReply(TracedText text, int origin, int promptLength, Tokens tokens, boolean[] mask) {
        int length = text.toString().length();
        int start = promptLength;
        int end = promptLength;
        for (int i = 0; i < length; i++) {
            if (text.origin(i) == origin) {
                start = start < 0 ? i : Math.min(start, i);
                end = i + 1;
            }
        }
        if (start < 0) {
            return;
        }
        int nextMessage = end;
        while (nextMessage < length && text.origin(nextMessage) <= TEMPLATE) {
            nextMessage++;
        }
        for (int i = 0; i < tokens.size() && tokens.start(i) < nextMessage; i++) {
            if (tokens.end(i) > end && isControl(tokens.id(i))) {
                end = tokens.end(i);
                break;
            }
        }
        for (int i = 0; i < tokens.size(); i++) {
            mask[i] |= tokens.end(i) > start && tokens.start(i) < end;
        }
    }

    private Tokens tokens(TracedText text, List<Message> messages) {
        IntPredicate isReply =
                origin -> origin > TEMPLATE && messages.get(origin - 1).role().equals("assistant");
        // A token may take the space before it, wherever that is from.
        PlainText inMessages = (id, start, end) -> (isControl(id) || tags.get(id))
                && IntStream.range(start, end)
                        .filter(i ->
                                text.origin(i) != TEMPLATE && text.toString().charAt(i) != ' ')
                        .anyMatch(i -> isControl(id) || !isReply.test(text.origin(i)));
        return pipeline.encode(text.toString(), inMessages, OffsetTrimming.NONE);
    }

    private boolean isControl(int id) {
        return pipeline.tokens().isSpecial(id) || turnTokens.get(id);
    }

    /** Takes the added tokens that the template writes around plain turns, apart from runs of whitespace. */
    private BitSet findTurnTokens() {
        List<Message> turns =
                List.of(Message.system("a"), Message.user("b"), Message.assistant("c"), Message.user("d"));
        for (List<Message> messages : List.of(turns, turns.subList(1, turns.size()))) {
            try {
                return addedTokensIn(
                        template.render(values(messages, false), now()).toString(), token -> token.length() > 1);
            } catch (TemplateException e) {
                // Some refuse a system message. One that always fails says so when it is used.
            }
        }
        return new BitSet();
    }

    private BitSet addedTokensIn(String text, Predicate<String> chosen) {
        Tokens tokens = pipeline.encode(text, PlainText.NOWHERE, OffsetTrimming.NONE);
        BitSet found = new BitSet();
        for (int i = 0; i < tokens.size(); i++) {
            if (pipeline.tokens().isAdded(tokens.id(i))
                    && chosen.test(
                            text.substring(tokens.start(i), tokens.end(i)).strip())) {
                found.set(tokens.id(i));
            }
        }
        return found;
    }

    private TracedText render(
            String operation, List<Message> messages, boolean addGenerationPrompt, LocalDateTime now) {
        if (messages.isEmpty()) {
            throw new IllegalArgumentException(operation + ": there are no messages; pass at least one");
        }
        try {
            return template.render(values(messages, addGenerationPrompt), now);
        } catch (TemplateException e) {
            throw failure(operation, e);
        }
    }

    private Map<String, Object> values(List<Message> messages, boolean addGenerationPrompt) {
        List<Map<String, TracedText>> turns = new ArrayList<>();
        for (Message message : messages) {
            Map<String, TracedText> turn = new LinkedHashMap<>();
            turn.put("role", TracedText.of(message.role()));
            turn.put("content", TracedText.of(message.content(), turns.size() + 1));
            turns.add(turn);
        }
        Map<String, Object> values = new HashMap<>(variables);
        values.put("messages", JinjaTemplate.value(turns, TEMPLATE));
        values.put("add_generation_prompt", addGenerationPrompt);
        return values;
    }

    private IllegalArgumentException failure(String operation, TemplateException e) {
        String reason = String.valueOf(e.getMessage());
        String shown = Field.printable(reason.substring(0, Math.min(reason.length(), MAX_REASON_LENGTH)));
        return new IllegalArgumentException(
                e.isRaised()
                        ? "%s: %s refuses these messages with '%s'; change them to suit the model"
                                .formatted(operation, place, shown)
                        : "%s: %s, line %d: %s; mend the template, or download it again"
                                .formatted(operation, place, e.line(), shown));
    }

    private static LocalDateTime now() {
        return LocalDateTime.now(ZoneId.systemDefault());
    }
}
