package dev.mezzo.cli.files;

import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** Patterns of tensor names. A name is not a path, so unlike in the JDK's globs, {@code *} and {@code ?} match slashes too. */
final class Glob {
    private Glob() {}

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
