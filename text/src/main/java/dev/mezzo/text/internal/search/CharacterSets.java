package dev.mezzo.text.internal.search;

import java.util.Locale;
import java.util.Map;
import java.util.StringJoiner;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Translates the parts of Oniguruma's syntax that match one character: literals, escapes, properties and classes. */
final class CharacterSets {
    private static final String WORD_IN_CLASS = "\\p{IsAlphabetic}\\p{M}\\p{Nd}\\p{Pc}";

    /** Outside brackets, Oniguruma also takes Latin-1's superscripts and fractions for word characters. */
    static final String WORD = "[" + WORD_IN_CLASS + "²³¹¼½¾]";

    private static final Map<String, String> NAMED = Map.ofEntries(
            Map.entry("alpha", "\\p{IsAlphabetic}"),
            Map.entry("alphabetic", "\\p{IsAlphabetic}"),
            Map.entry("alnum", "\\p{IsAlphabetic}\\p{Nd}"),
            Map.entry("digit", "\\p{Nd}"),
            Map.entry("upper", "\\p{IsUppercase}"),
            Map.entry("lower", "\\p{IsLowercase}"),
            Map.entry("space", "\\p{IsWhite_Space}"),
            Map.entry("letter", "\\p{L}"),
            Map.entry("mark", "\\p{M}"),
            Map.entry("number", "\\p{N}"),
            Map.entry("punctuation", "\\p{P}"),
            Map.entry("symbol", "\\p{S}"));

    private static final Pattern SHORTHAND = Pattern.compile("\\\\([sSdDwWhH])");
    private static final Pattern PROPERTY = Pattern.compile("\\\\([pP])\\{(\\^?)(\\w+)}");
    private static final Pattern CATEGORY = Pattern.compile("[LMNPSZC][a-z]?");
    private static final Pattern POSIX = Pattern.compile("\\[:(\\^?)(\\w+):]");
    private static final Pattern RANGE_DASH = Pattern.compile("-(?!]|&&)");

    /** Two hex digits above 7F would be one byte of a character. */
    private static final Pattern HEX = Pattern.compile("x\\{(\\p{XDigit}{1,6})}|u(\\p{XDigit}{4})|x([0-7]\\p{XDigit})");

    private static final int LONG_S = 0x17F;
    private static final int KELVIN_SIGN = 0x212A;

    private final RegexCursor cursor;
    private final boolean ignoreCase;

    CharacterSets(RegexCursor cursor, boolean ignoreCase) {
        this.cursor = cursor;
        this.ignoreCase = ignoreCase;
    }

    /** Reads one set, outside brackets. */
    String read() {
        if (cursor.takes(".")) {
            return "[^\\n]";
        }
        if (cursor.takes("\\w")) {
            return WORD;
        }
        if (cursor.takes("\\W")) {
            return "[^" + WORD + "]";
        }
        String set = namedOrBracketed();
        if (set != null) {
            return set;
        }
        int c = literal();
        return ignoreCase ? "[" + range(c, c) + "]" : escaped(c);
    }

    private @Nullable String namedOrBracketed() {
        if (cursor.takes("[")) {
            return cursor.nested(this::bracketed);
        }
        Matcher shorthand = cursor.take(SHORTHAND);
        if (shorthand != null) {
            char letter = shorthand.group(1).charAt(0);
            String members = switch (Character.toLowerCase(letter)) {
                case 's' -> "\\p{IsWhite_Space}";
                case 'd' -> "\\p{Nd}";
                case 'h' -> "0-9a-fA-F";
                default -> WORD_IN_CLASS;
            };
            return set(Character.isUpperCase(letter), members);
        }
        Matcher property = cursor.take(PROPERTY);
        if (property != null) {
            return set(property.group(1).equals("P") == property.group(2).isEmpty(), property(property.group(3)));
        }
        return null;
    }

    private String bracketed() {
        boolean negated = cursor.takes("^");
        StringJoiner intersection = new StringJoiner("]&&[", "[", "]");
        do {
            StringBuilder union = new StringBuilder();
            do {
                union.append(member());
            } while (!cursor.sees("]") && !cursor.sees("&&"));
            intersection.add(union);
        } while (cursor.takes("&&"));
        cursor.next();
        return set(negated, intersection.toString());
    }

    private String member() {
        Matcher posix = cursor.take(POSIX);
        if (posix != null) {
            String name = posix.group(2);
            return set(!posix.group(1).isEmpty(), name.equals("punct") ? "\\p{P}\\p{S}" : property(name));
        }
        String set = namedOrBracketed();
        if (set != null) {
            return set;
        }
        int first = literal();
        return range(first, cursor.take(RANGE_DASH) == null ? first : literal());
    }

    private String property(String name) {
        if (ignoreCase) {
            throw cursor.refusal("it ignores case in the property " + name);
        }
        if (CATEGORY.matcher(name).matches()) {
            return "\\p{" + name + "}";
        }
        // Java refuses a script that does not exist.
        return NAMED.getOrDefault(name.toLowerCase(Locale.ROOT), "\\p{sc=" + name + "}");
    }

    private int literal() {
        if (!cursor.takes("\\")) {
            return cursor.next();
        }
        Matcher hex = cursor.take(HEX);
        if (hex != null) {
            return Integer.parseInt(hex.group().replaceAll("\\P{XDigit}", ""), 16);
        }
        int c = cursor.next();
        int control = "tnrfvae".indexOf(c);
        if (control >= 0) {
            return "\t\n\r\f\013\007\033".charAt(control);
        }
        if (c < 0x80 && Character.isLetterOrDigit(c)) {
            throw cursor.refusal("it has the escape \\" + (char) c);
        }
        return c;
    }

    /** Java's own folding would also match a dotless or dotted i, so the other cases are spelled out. */
    private String range(int first, int last) {
        StringBuilder members = new StringBuilder(escaped(first) + (first == last ? "" : "-" + escaped(last)));
        if (!ignoreCase) {
            return members.toString();
        }
        for (int c = first; c <= last; c++) {
            if (c >= 0x80 && (first != last || Character.isLowerCase(c) || Character.toLowerCase(c) != c)) {
                throw cursor.refusal("it ignores case outside ASCII");
            }
            if (c < 0x80 && Character.isLetter(c)) {
                members.append(escaped(c ^ 0x20))
                        .append(
                                switch (Character.toLowerCase(c)) {
                                    case 's' -> escaped(LONG_S);
                                    case 'k' -> escaped(KELVIN_SIGN);
                                    default -> "";
                                });
            }
        }
        return members.toString();
    }

    private static String set(boolean negated, String members) {
        return (negated ? "[^" : "[") + members + "]";
    }

    private static String escaped(int c) {
        return "\\x{" + Integer.toHexString(c) + "}";
    }
}
