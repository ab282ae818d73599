package dev.mezzo.cli.console;

import dev.mezzo.core.DType;
import dev.mezzo.io.TensorFile;
import java.util.Locale;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** How the commands spell dtypes, and text that comes from a file. */
public final class Display {
    private static final Pattern UNPRINTABLE = Pattern.compile("[\\p{Cc}\\p{Cf}\\p{Zl}\\p{Zp}]");

    private Display() {}

    /** Escapes the characters that would steer a terminal or reorder a line. */
    public static String printable(String text) {
        return UNPRINTABLE
                .matcher(text)
                .replaceAll(match ->
                        match.group().chars().mapToObj("\\\\u%04x"::formatted).collect(Collectors.joining()));
    }

    public static String name(DType dtype) {
        return dtype.name().toLowerCase(Locale.ROOT);
    }

    public static String type(TensorFile file, String tensor) {
        return file.typeName(tensor).toLowerCase(Locale.ROOT);
    }
}
