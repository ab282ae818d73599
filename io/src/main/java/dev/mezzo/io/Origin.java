package dev.mezzo.io;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.mezzo.core.Shape;
import java.io.IOException;
import java.nio.file.FileSystemException;
import java.nio.file.Path;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** A file, or a tensor in one, as a refusal names it. */
record Origin(Path file, String part) {
    private static final Pattern UNPRINTABLE = Pattern.compile("[\\p{Cc}\\u2028-\\u202e\\u2066-\\u2069]");
    private static final int MAX_QUOTED = 200;

    Origin(Path file) {
        this(file, "");
    }

    Origin tensor(String name) {
        return new Origin(file, "tensor " + quote(name) + ": ");
    }

    static String quote(String text) {
        return "'" + (text.length() > MAX_QUOTED ? text.substring(0, MAX_QUOTED) + "..." : text) + "'";
    }

    /** A reason may quote the file, whose text must not steer the terminal that shows it. */
    IOException refusal(String reason) {
        String printable = UNPRINTABLE
                .matcher(part + reason)
                .replaceAll(match ->
                        match.group().chars().mapToObj("\\\\u%04x"::formatted).collect(Collectors.joining()));
        return new FileSystemException(file.toString(), null, printable);
    }

    IOException truncated(long needed, long present) {
        return refusal(
                "truncated: it needs %d bytes but has %d; copy or download the file again".formatted(needed, present));
    }

    /** For names and metadata that are about to be written. */
    void requireUnicode(String text) {
        if (!UTF_8.newEncoder().canEncode(text)) {
            throw new IllegalArgumentException(
                    "%s: a name or text holds half of a surrogate pair, which UTF-8 cannot; remove it".formatted(file));
        }
    }

    Shape shape(long[] sizes) throws IOException {
        try {
            return Shape.of(sizes);
        } catch (IllegalArgumentException e) {
            throw refusal(String.valueOf(e.getMessage()));
        }
    }
}
