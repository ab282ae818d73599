package dev.mezzo.text.internal.pipeline;

import dev.mezzo.text.internal.unicode.ByteAlphabet;
import dev.mezzo.text.internal.unicode.Characters;

/** Whether a token's offsets leave out the spaces at its ends, as RoBERTa's do. */
public enum OffsetTrimming {
    NONE,
    ALL,
    /** One space before the first token is the tokenizer's own, and so is not in the text. */
    ALL_BUT_PREFIX;

    static OffsetTrimming of(boolean trims, boolean addsPrefixSpace) {
        return !trims ? NONE : addsPrefixSpace ? ALL_BUT_PREFIX : ALL;
    }

    /** Adds a token that is spelled so, and stands for a range of the text. */
    void add(Tokens tokens, int id, String spelling, String text, int start, int end) {
        int leading = 0;
        int trailing = 0;
        while (this != NONE && leading < spelling.length() && isSpace(spelling.charAt(leading))) {
            leading++;
        }
        while (this != NONE
                && trailing < spelling.length()
                && isSpace(spelling.charAt(spelling.length() - 1 - trailing))) {
            trailing++;
        }
        if (this == ALL_BUT_PREFIX && leading == 1 && (start == 0 || tokens.size() == 0)) {
            leading = 0;
        }
        int from = start;
        int to = end;
        for (int i = 0; i < leading && from < to; i++) {
            from += Character.charCount(text.codePointAt(from));
        }
        for (int i = 0; i < trailing && from < to; i++) {
            to -= Character.charCount(text.codePointBefore(to));
        }
        tokens.add(id, from, to);
    }

    private static boolean isSpace(char c) {
        return c == ByteAlphabet.letter(' ') || Characters.isWhitespace(c);
    }
}
