package dev.mezzo.text.internal.search;

import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.regex.PatternSyntaxException;

/** A regular expression in Oniguruma's syntax, run by {@code java.util.regex} with a bound on its work. */
final class Regex implements Finder {
    /** The expressions of real tokenizers need under 30. */
    private static final int MAX_READS_PER_CHARACTER = 500;

    /** Long enough that quadratic time passes the bound. */
    private static final int PROBE_LENGTH = 4 * MAX_READS_PER_CHARACTER;

    private static final String PROBE_CHARACTERS = "aA1 \n.中";
    private static final int MAX_PROBES = 32;

    private final Pattern pattern;
    private final String place;

    Regex(String source, String place) {
        this.pattern = RegexTranslator.compile(source);
        this.place = place;
    }

    static Regex read(Field field) throws IOException {
        String source = field.text(MAX_PATTERN_LENGTH);
        try {
            Regex regex = new Regex(source, field.place());
            regex.probe(source);
            return regex;
        } catch (PatternSyntaxException e) {
            throw field.refusal("%s is not supported: %s".formatted(Field.quote(source), e.getDescription()));
        } catch (TooSlow e) {
            throw field.refusal(Field.quote(source) + " backtracks too much: its time is not linear in the text");
        }
    }

    /** Tries long runs of one character, on which backtracking shows, so that the file is refused and not a text. */
    private void probe(String source) {
        (PROBE_CHARACTERS + source).codePoints().distinct().limit(MAX_PROBES).forEach(c -> {
            String run = Character.toString(c).repeat(PROBE_LENGTH);
            find(run + (Character.isLetterOrDigit(c) ? '!' : 'x'), (_, _) -> {});
        });
    }

    @Override
    public void find(String text, Matches matches) {
        if (text.isEmpty()) {
            return;
        }
        Matcher matcher = pattern.matcher(new MeteredText(text));
        int previousEnd = -1;
        int from = 0;
        while (from <= text.length() && matcher.find(from)) {
            if (matcher.end() == previousEnd) {
                // Unlike Java, the package passes over an empty match that touches the match before it.
                from += from < text.length() ? Character.charCount(text.codePointAt(from)) : 1;
            } else {
                matches.add(matcher.start(), matcher.end());
                previousEnd = matcher.end();
                from = previousEnd;
            }
        }
    }

    /** A text that can be read only so many times, which is the one way to stop a {@link Matcher}. */
    private final class MeteredText implements CharSequence {
        private final String text;
        private long readsLeft;

        MeteredText(String text) {
            this.text = text;
            this.readsLeft = MAX_READS_PER_CHARACTER * (text.length() + 100L);
        }

        @Override
        public char charAt(int index) {
            if (--readsLeft < 0) {
                throw new TooSlow(
                        "%s backtracks too much on a text of %d characters; split the text, or mend the expression"
                                .formatted(place, text.length()));
            }
            return text.charAt(index);
        }

        @Override
        public int length() {
            return text.length();
        }

        @Override
        public CharSequence subSequence(int start, int end) {
            return text.subSequence(start, end);
        }

        @Override
        public String toString() {
            return text;
        }
    }

    private static final class TooSlow extends IllegalArgumentException {
        private static final long serialVersionUID = 1;

        TooSlow(String message) {
            super(message);
        }
    }
}
