package dev.mezzo.text.internal.pipeline;

import dev.mezzo.text.internal.json.Field;
import java.io.IOException;

/**
 * A token that is found in a text before the model sees it.
 *
 * @param spelling what to look for: the content, normalized if the token is
 */
record AddedToken(int id, String spelling, boolean singleWord, boolean stripsLeft, boolean stripsRight) {
    static AddedToken read(int id, String spelling, Field entry) throws IOException {
        return new AddedToken(
                id,
                spelling,
                entry.get("single_word").flag(),
                entry.get("lstrip").flag(),
                entry.get("rstrip").flag());
    }
}
