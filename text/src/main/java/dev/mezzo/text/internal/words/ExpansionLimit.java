package dev.mezzo.text.internal.words;

import dev.mezzo.text.json.Field;
import java.io.IOException;

/** Bounds how much a chain of steps can lengthen a text, since a few lines that each double it would fill any heap. */
public final class ExpansionLimit {
    private static final int MAX_FACTOR = 1024;

    private long factor = 1;

    /** Counts a step that makes at most this many characters of one. */
    void add(Field step, int stepFactor) throws IOException {
        factor *= Math.max(1, stepFactor);
        if (factor > MAX_FACTOR) {
            throw step.refusal("with the steps before it, this could make a text more than %d times as long"
                    .formatted(MAX_FACTOR));
        }
    }

    /** Counts a Replace step. */
    public void addReplacement(Field step) throws IOException {
        Field literal = step.get("pattern").get("String");
        int replaced = literal.isPresent() ? literal.text().length() : 0;
        int length = step.get("content").text().length();
        // An expression can match between characters, and replace none.
        add(step, replaced == 0 ? length + 1 : Math.ceilDiv(length, replaced));
    }
}
