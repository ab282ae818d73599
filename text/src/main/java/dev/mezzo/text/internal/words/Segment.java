package dev.mezzo.text.internal.words;

import dev.mezzo.text.internal.search.Finder;
import java.util.function.UnaryOperator;

/**
 * A stretch of the text that is being encoded.
 *
 * @param lead how many of its first chars stem from the very first character of the input. Metaspace may mark only the
 *     word that starts there, and no word does if a normalizer removed that character.
 */
public record Segment(String text, int lead) {
    public static Segment whole(String text) {
        return new Segment(text, text.isEmpty() ? 0 : text.offsetByCodePoints(0, 1));
    }

    public Segment slice(int start, int end) {
        return new Segment(text.substring(start, end), Math.clamp((long) lead - start, 0, end - start));
    }

    /** For a change that treats the start of a text alike whatever follows it. */
    Segment map(UnaryOperator<String> change) {
        String changed = change.apply(text);
        int changedLead = lead == 0 ? 0 : change.apply(text.substring(0, lead)).length();
        return new Segment(changed, Math.min(changedLead, changed.length()));
    }

    Segment prepend(String prefix) {
        return text.isEmpty() ? this : new Segment(prefix + text, lead == 0 ? 0 : prefix.length() + lead);
    }

    /** A replacement stems from the last character that it replaces. */
    public Segment replace(Finder finder, String replacement) {
        var result = new Finder.Matches() {
            final StringBuilder builder = new StringBuilder();
            int copied;
            int newLead = lead;

            @Override
            public void add(int start, int end) {
                builder.append(text, copied, start).append(replacement);
                copied = end;
                if (end <= lead && lead > 0) {
                    newLead += replacement.length() - (end - start);
                } else if (start < lead) {
                    newLead -= lead - start;
                }
            }
        };
        finder.find(text, result);
        return new Segment(
                result.builder.append(text, result.copied, text.length()).toString(), result.newLead);
    }
}
