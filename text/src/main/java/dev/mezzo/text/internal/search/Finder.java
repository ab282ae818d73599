package dev.mezzo.text.internal.search;

import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.util.function.IntPredicate;

/** Finds the matches of something in a text, from left to right and without overlap. */
@FunctionalInterface
public interface Finder {
    int MAX_PATTERN_LENGTH = 4096;

    void find(String text, Matches matches);

    /** Receives each match as a range of indices. */
    @FunctionalInterface
    interface Matches {
        void add(int start, int end);
    }

    /** Reads a pattern, which holds either a String or a Regex. */
    static Finder read(Field pattern) throws IOException {
        if (pattern.object().get("Regex").isPresent()) {
            return Regex.read(pattern.get("Regex"));
        }
        return literal(pattern.get("String").text(MAX_PATTERN_LENGTH));
    }

    static Finder literal(String wanted) {
        if (wanted.isEmpty()) {
            return regex("");
        }
        return (text, matches) -> {
            for (int at = text.indexOf(wanted); at >= 0; at = text.indexOf(wanted, at + wanted.length())) {
                matches.add(at, at + wanted.length());
            }
        };
    }

    /** Matches single code points. */
    static Finder each(IntPredicate wanted) {
        return (text, matches) -> {
            for (int at = 0; at < text.length(); ) {
                int c = text.codePointAt(at);
                int end = at + Character.charCount(c);
                if (wanted.test(c)) {
                    matches.add(at, end);
                }
                at = end;
            }
        };
    }

    /** For an expression of Mezzo's own, in Oniguruma's syntax. */
    static Finder regex(String source) {
        return new Regex(source, "the built-in expression " + source);
    }
}
