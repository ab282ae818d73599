package dev.mezzo.text.internal.unicode;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.BitSet;
import java.util.Objects;
import java.util.Properties;
import java.util.regex.Pattern;

/**
 * Classes of code points, as the {@code tokenizers} package sees them. Its punctuation, marks and controls are those of
 * older versions of Unicode than the JDK's, so they come from tables, which {@code scripts/fixtures/unicode_tables.py}
 * writes.
 */
public final class Characters {
    private static final Properties TABLES = tables();
    private static final BitSet PUNCTUATION = table("punctuation");
    private static final BitSet CONTROLS = table("controls");
    private static final BitSet MARKS = table("marks");
    private static final BitSet NONSPACING_MARKS = table("nonspacing-marks");
    private static final BitSet NORMALIZABLE = table("normalizable");

    private static final Pattern WORD = Pattern.compile("\\w", Pattern.UNICODE_CHARACTER_CLASS);

    private Characters() {}

    /** Unicode's White_Space, which {@link Character#isWhitespace} is not. */
    public static boolean isWhitespace(int c) {
        return (c >= '\t' && c <= '\r') || c == 0x85 || Character.isSpaceChar(c);
    }

    public static boolean isWord(int c) {
        return WORD.matcher(Character.toString(c)).matches();
    }

    public static boolean isNumber(int c) {
        int type = Character.getType(c);
        return type == Character.DECIMAL_DIGIT_NUMBER
                || type == Character.LETTER_NUMBER
                || type == Character.OTHER_NUMBER;
    }

    /** Includes ASCII's symbols. */
    public static boolean isPunctuation(int c) {
        return PUNCTUATION.get(c);
    }

    /** What BERT removes: controls other than tabs and line breaks, format and private characters, and U+FFFD. */
    public static boolean isControl(int c) {
        return CONTROLS.get(c);
    }

    public static boolean isMark(int c) {
        return MARKS.get(c);
    }

    public static boolean isNonspacingMark(int c) {
        return NONSPACING_MARKS.get(c);
    }

    /** The ideographs that BERT makes words of their own. */
    public static boolean isIdeograph(int c) {
        return (c >= 0x3400 && c <= 0x4DBF)
                || (c >= 0x4E00 && c <= 0x9FFF)
                || (c >= 0xF900 && c <= 0xFAFF)
                || (c >= 0x20000 && c <= 0x2A6DF)
                || (c >= 0x2A700 && c <= 0x2B81F)
                || (c >= 0x2B920 && c <= 0x2CEAF)
                || (c >= 0x2F800 && c <= 0x2FA1F);
    }

    /** Whether a normal form can change a character, move it, or compose it with another. */
    static boolean isNormalizable(int c) {
        return NORMALIZABLE.get(c);
    }

    public static int utf8Length(int c) {
        return c < 0x80 ? 1 : c < 0x800 ? 2 : c < 0x10000 ? 3 : 4;
    }

    /** Replaces each half of a surrogate pair that stands alone with U+FFFD. */
    public static String wellFormed(String text) {
        for (int i = 0; i < text.length(); i++) {
            if (Character.isSurrogate(text.charAt(i))) {
                int[] points = text.codePoints()
                        .map(c -> Character.getType(c) == Character.SURROGATE ? 0xFFFD : c)
                        .toArray();
                return new String(points, 0, points.length);
            }
        }
        return text;
    }

    /** The first index from {@code start} on that is not whitespace, or the text's length. */
    public static int whitespaceEnd(String text, int start) {
        int end = start;
        while (end < text.length() && isWhitespace(text.charAt(end))) {
            end++;
        }
        return end;
    }

    /** Where the whitespace before {@code end} starts, but no earlier than {@code limit}. */
    public static int whitespaceStart(String text, int end, int limit) {
        int start = Math.max(end, limit);
        while (start > limit && isWhitespace(text.charAt(start - 1))) {
            start--;
        }
        return start;
    }

    private static Properties tables() {
        try (InputStream stream = Characters.class.getResourceAsStream("characters.properties")) {
            Properties tables = new Properties();
            tables.load(stream);
            return tables;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static BitSet table(String name) {
        BitSet members = new BitSet();
        for (String range : Objects.requireNonNull(TABLES.getProperty(name)).split(" ", -1)) {
            String[] ends = range.split("-", -1);
            members.set(Integer.parseInt(ends[0], 16), Integer.parseInt(ends[ends.length - 1], 16) + 1);
        }
        return members;
    }
}
