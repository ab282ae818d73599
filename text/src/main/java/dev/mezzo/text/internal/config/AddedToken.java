package dev.mezzo.text.internal.config;

import dev.mezzo.text.json.Field;
import java.io.IOException;

/**
 * A token that is found in a text before the text is split into words.
 *
 * @param special whether {@code decode} skips it
 * @param normalized whether it is sought after the normalizer has run, and not before
 * @param singleWord whether it is passed over inside a word
 * @param stripsLeft whether it takes the whitespace before it
 * @param stripsRight whether it takes the whitespace after it
 */
public record AddedToken(
        String content,
        boolean special,
        boolean normalized,
        boolean singleWord,
        boolean stripsLeft,
        boolean stripsRight) {
    /** A search for added tokens looks this far ahead at most. */
    public static final int MAX_LENGTH = 1024;

    static AddedToken of(String content, boolean special) {
        return new AddedToken(content, special, !special, false, false, false);
    }

    /** Reads a string, or an object with the content and any of the flags. */
    static AddedToken read(Field entry, boolean specialByDefault) throws IOException {
        if (entry.isText()) {
            return of(entry.text(MAX_LENGTH), specialByDefault);
        }
        boolean special = entry.object().get("special").flagOr(specialByDefault);
        return new AddedToken(
                entry.get("content").text(MAX_LENGTH),
                special,
                entry.get("normalized").flagOr(!special),
                entry.get("single_word").flagOr(false),
                entry.get("lstrip").flagOr(false),
                entry.get("rstrip").flagOr(false));
    }

    AddedToken asSpecial() {
        return new AddedToken(content, true, normalized, singleWord, stripsLeft, stripsRight);
    }
}
