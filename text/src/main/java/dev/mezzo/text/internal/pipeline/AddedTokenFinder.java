package dev.mezzo.text.internal.pipeline;

import dev.mezzo.text.internal.config.AddedToken;
import dev.mezzo.text.internal.search.PrefixSearch;
import dev.mezzo.text.internal.unicode.Characters;
import dev.mezzo.text.internal.words.Segment;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.ObjIntConsumer;
import org.jspecify.annotations.Nullable;

/** Finds added tokens in a text: the leftmost first, and the longest of those that start there. */
final class AddedTokenFinder {
    /** A token and its spelling in the text that is searched. */
    record Target(int id, String spelling, AddedToken flags) {}

    /** Sorted by spelling. */
    private final List<Target> tokens;

    private final PrefixSearch search;
    private final BitSet firstChars = new BitSet();

    /** Of tokens that are spelled alike, the first is found. */
    AddedTokenFinder(List<Target> candidates) {
        Map<String, Target> sorted = new TreeMap<>();
        for (Target token : candidates) {
            sorted.putIfAbsent(token.spelling(), token);
            firstChars.set(token.spelling().charAt(0));
        }
        tokens = List.copyOf(sorted.values());
        search = new PrefixSearch(List.copyOf(sorted.keySet()));
    }

    /** Passes on each token with its id, and the stretches between them, in order. */
    void split(Segment segment, PlainText plain, ObjIntConsumer<Segment> found, Consumer<Segment> stretches) {
        String text = segment.text();
        int consumed = 0;
        int whitespaceEnd = 0;
        for (int at = 0; at < text.length(); ) {
            Target token = firstChars.get(text.charAt(at)) ? longestAt(text, at) : null;
            if (token == null) {
                at++;
                continue;
            }
            int start = at;
            int end = at + token.spelling().length();
            // The search goes on from here even if the token takes the whitespace after it, as in Python.
            at = end;
            if (plain.covers(token.id(), segment.sourceStart(start), segment.sourceEnd(end - 1))
                    || (token.flags().singleWord() && touchesWord(text, start, end))) {
                continue;
            }
            if (token.flags().stripsLeft()) {
                start = Characters.whitespaceStart(text, start, consumed);
            }
            if (token.flags().stripsRight()) {
                whitespaceEnd = Characters.whitespaceEnd(text, Math.max(end, whitespaceEnd));
                end = whitespaceEnd;
            }
            if (consumed < start) {
                stretches.accept(segment.slice(consumed, start));
            }
            if (start < end) {
                // A token inside whitespace that an earlier one took gets only its end, or the time would be quadratic.
                found.accept(segment.slice(start < consumed ? end - 1 : start, end), token.id());
            }
            consumed = end;
        }
        if (consumed < text.length()) {
            stretches.accept(segment.slice(consumed, text.length()));
        }
    }

    private static boolean touchesWord(String text, int start, int end) {
        return (start > 0 && Characters.isWord(text.codePointBefore(start)))
                || (end < text.length() && Characters.isWord(text.codePointAt(end)));
    }

    private @Nullable Target longestAt(String text, int start) {
        int[] longest = {-1};
        search.find(text, start, index -> longest[0] = index);
        return longest[0] < 0 ? null : tokens.get(longest[0]);
    }
}
