package dev.mezzo.text.internal.search;

import java.util.function.Supplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.regex.PatternSyntaxException;
import org.jspecify.annotations.Nullable;

/** A position in the source of a regular expression. */
final class RegexCursor {
    private static final int MAX_DEPTH = 32;

    private final String source;
    private int position;
    private int depth;

    RegexCursor(String source) {
        this.source = source;
    }

    boolean atEnd() {
        return position == source.length();
    }

    boolean sees(String text) {
        return source.startsWith(text, position);
    }

    boolean sees(Pattern syntax) {
        return ahead(syntax).lookingAt();
    }

    /** Passes the text if it comes next. */
    boolean takes(String text) {
        boolean seen = sees(text);
        position += seen ? text.length() : 0;
        return seen;
    }

    /** Passes and returns a match if one comes next. */
    @Nullable
    Matcher take(Pattern syntax) {
        Matcher match = ahead(syntax);
        if (!match.lookingAt()) {
            return null;
        }
        position = match.end();
        return match;
    }

    int next() {
        if (atEnd()) {
            throw refusal("it ends too early");
        }
        int c = source.codePointAt(position);
        position += Character.charCount(c);
        return c;
    }

    /** Reads the inside of a group or class. */
    <T> T nested(Supplier<T> reader) {
        if (++depth > MAX_DEPTH) {
            throw refusal("it nests more than " + MAX_DEPTH + " deep");
        }
        T inside = reader.get();
        depth--;
        return inside;
    }

    PatternSyntaxException refusal(String reason) {
        return new PatternSyntaxException(reason + ", near index " + position, source, position);
    }

    private Matcher ahead(Pattern syntax) {
        return syntax.matcher(source).region(position, source.length());
    }
}
