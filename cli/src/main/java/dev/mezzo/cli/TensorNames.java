package dev.mezzo.cli;

import dev.mezzo.core.DType;
import java.util.HexFormat;
import java.util.Locale;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** Matches and shows the names in a tensor file, which can be any text. */
final class TensorNames {
    private static final Pattern UNPRINTABLE = Pattern.compile("[\\p{Cc}\\p{Cf}\\p{Zl}\\p{Zp}]");

    private TensorNames() {}

    /** Escapes the characters that would steer a terminal or reorder a line. */
    static String printable(String text) {
        return UNPRINTABLE
                .matcher(text)
                .replaceAll(match ->
                        "\\\\u" + HexFormat.of().toHexDigits(match.group().charAt(0)));
    }

    static String of(DType dtype) {
        return dtype.name().toLowerCase(Locale.ROOT);
    }

    /** A name is not a path, so unlike in the JDK's globs, {@code *} and {@code ?} match slashes too. */
    static Predicate<String> matching(String glob) {
        String regex = glob.codePoints()
                .mapToObj(character -> switch (character) {
                    case '*' -> ".*";
                    case '?' -> ".";
                    default -> Pattern.quote(Character.toString(character));
                })
                .collect(Collectors.joining());
        return Pattern.compile(regex, Pattern.DOTALL).asMatchPredicate();
    }
}
