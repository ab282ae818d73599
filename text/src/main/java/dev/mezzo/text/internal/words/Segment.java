package dev.mezzo.text.internal.words;

import dev.mezzo.text.internal.search.Finder;
import dev.mezzo.text.internal.unicode.ByteAlphabet;
import java.util.Arrays;

/**
 * A stretch of the text that is being encoded. Each of its chars knows the character of the input that it stems from,
 * by the rules of the {@code tokenizers} package.
 */
public final class Segment {
    private final String text;

    /** For each char, a start in the high half and an end in the low half. Slices share the array. */
    private final long[] sources;

    private final int from;

    private Segment(String text, long[] sources, int from) {
        this.text = text;
        this.sources = sources;
        this.from = from;
    }

    public static Segment whole(String text) {
        long[] sources = new long[text.length()];
        for (int start = 0, end; start < sources.length; start = end) {
            end = start + Character.charCount(text.codePointAt(start));
            sources[start] = sources[end - 1] = range(start, end);
        }
        return new Segment(text, sources, 0);
    }

    public String text() {
        return text;
    }

    /** Returns the index in the input at which the source of a char starts. */
    public int sourceStart(int index) {
        return (int) (source(index) >> 32);
    }

    /** Returns the index in the input at which the source of a char ends. */
    public int sourceEnd(int index) {
        return (int) source(index);
    }

    public Segment slice(int start, int end) {
        return new Segment(text.substring(start, end), sources, from + start);
    }

    /** What a character becomes stems from that character. */
    Segment rewrite(Normalizer.Rewrite rewrite) {
        Builder result = new Builder();
        for (int i = 0; i < text.length(); ) {
            int c = text.codePointAt(i);
            rewrite.append(c, result.chars);
            result.stemFrom(source(i));
            i += Character.charCount(c);
        }
        return result.build();
    }

    /** Spells the UTF-8 bytes as letters. */
    Segment inBytes() {
        String spelled = ByteAlphabet.spell(text);
        return spelled.length() == text.length()
                ? new Segment(spelled, sources, from)
                : rewrite((c, out) -> out.append(ByteAlphabet.spell(Character.toString(c))));
    }

    /**
     * Takes a new text, and for each of its code points the change in length: 1 if it is inserted, 0 if it replaces
     * the next code point of this text, and -n if it replaces n more.
     */
    Segment realign(String changed, int[] changes) {
        Builder result = new Builder();
        int position = 0;
        int at = 0;
        for (int change : changes) {
            int c = changed.codePointAt(at);
            at += Character.charCount(c);
            result.chars.appendCodePoint(c);
            result.stemFrom(change > 0 || position == text.length() ? sourceBefore(position) : source(position));
            for (int i = change; i <= 0 && position < text.length(); i++) {
                position += Character.charCount(text.codePointAt(position));
            }
        }
        return result.build();
    }

    /** A prefix stems from the first character. */
    Segment prepend(String prefix) {
        if (text.isEmpty()) {
            return this;
        }
        Builder result = new Builder();
        result.chars.append(prefix);
        result.stemFrom(source(0));
        result.copy(0, text.length());
        return result.build();
    }

    /** A replacement stems from the last character that it replaces. */
    public Segment replace(Finder finder, String replacement) {
        if (text.isEmpty()) {
            return this;
        }
        Builder result = new Builder();
        finder.find(text, (start, end) -> {
            result.copy(result.copied, start);
            result.chars.append(replacement);
            result.stemFrom(sourceBefore(end));
            result.copied = end;
        });
        result.copy(result.copied, text.length());
        return result.build();
    }

    private long source(int index) {
        return sources[from + index];
    }

    private long sourceBefore(int index) {
        return index == 0 ? range(sourceStart(0), sourceStart(0)) : source(index - 1);
    }

    private static long range(int start, int end) {
        return (long) start << 32 | end;
    }

    private final class Builder {
        final StringBuilder chars = new StringBuilder(text.length());
        int copied;
        private long[] built = new long[text.length() + 1];
        private int length;

        /** Gives a source to the chars that have none yet. */
        void stemFrom(long source) {
            reserve();
            while (length < chars.length()) {
                built[length++] = source;
            }
        }

        void copy(int start, int end) {
            chars.append(text, start, end);
            reserve();
            System.arraycopy(sources, from + start, built, length, end - start);
            length = chars.length();
        }

        private void reserve() {
            if (built.length < chars.length()) {
                built = Arrays.copyOf(built, Math.max(chars.length(), built.length + built.length / 2));
            }
        }

        Segment build() {
            return new Segment(chars.toString(), built, 0);
        }
    }
}
