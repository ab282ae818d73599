package dev.mezzo.cli.console;

import java.util.Optional;
import java.util.stream.Stream;

/** Notices what the JVM lost when it decoded the command line in the locale's character set. */
public final class Arguments {
    private static final char UNDECODED = '\uFFFD';

    private Arguments() {}

    /** Returns an error about the first argument that lost characters to a locale other than UTF-8, if any did. */
    public static Optional<String> garbled(String... arguments) {
        String charset = System.getProperty("sun.jnu.encoding", "UTF-8");
        return Stream.of(arguments)
                .filter(argument -> argument.indexOf(UNDECODED) >= 0 && !charset.equals("UTF-8"))
                .findFirst()
                .map(argument ->
                        "'%s' has characters that the locale's character set, %s, lacks; choose a UTF-8 locale, as with LC_ALL=C.UTF-8"
                                .formatted(Display.printable(argument.replace(UNDECODED, '?')), charset));
    }
}
