package dev.mezzo.text;

import dev.mezzo.text.json.Field;
import java.util.Objects;
import java.util.regex.Pattern;

/**
 * One turn of a conversation.
 *
 * @param role who speaks: "system", "user", "assistant", or another word that the model's template knows, such as "tool"
 * @param content what is said, which always stays text
 */
public record Message(String role, String content) {
    /** Templates build special tokens from the role, so it must not be able to spell others. */
    private static final Pattern ROLE = Pattern.compile("[\\w-]{1,64}");

    /**
     * Makes a message.
     *
     * @throws IllegalArgumentException if the role is not one word
     */
    public Message {
        Objects.requireNonNull(role, "Message: the role is null; pass one such as \"user\"");
        Objects.requireNonNull(content, "Message: the content is null; pass \"\" for none");
        if (!ROLE.matcher(role).matches()) {
            throw new IllegalArgumentException(
                    "Message: the role %s is not one word; pass one such as system, user or assistant"
                            .formatted(Field.printable(Field.quote(role))));
        }
    }

    /** Returns instructions for the model. */
    public static Message system(String content) {
        return new Message("system", content);
    }

    /** Returns what a user says. */
    public static Message user(String content) {
        return new Message("user", content);
    }

    /** Returns a reply of the model. */
    public static Message assistant(String content) {
        return new Message("assistant", content);
    }
}
