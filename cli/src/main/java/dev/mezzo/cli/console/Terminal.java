package dev.mezzo.cli.console;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.io.UncheckedIOException;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.ValueLayout;
import java.nio.charset.Charset;
import java.util.Locale;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.commons.io.output.ProxyOutputStream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Model.CommandSpec;

/** All that a command prints goes through here, so that no name, label or file can steer the terminal. */
@SuppressWarnings("AnnotateFormatMethod") // The annotation is not on the class path.
public record Terminal(PrintWriter out, PrintWriter err) {
    /** Control characters, and those that reorder a line. Joiners and marks belong to emoji and to many scripts. */
    private static final Pattern UNPRINTABLE = Pattern.compile("[\\p{Cc}\\u2028-\\u202e\\u2066-\\u2069]");

    public static Terminal of(CommandSpec command) {
        return new Terminal(
                command.commandLine().getOut(), command.commandLine().getErr());
    }

    /** Prints a line of results to standard output. */
    public void result(String format, Object... values) {
        out.println(line(format, values));
        out.flush();
    }

    /** Prints a line to standard error. */
    public void note(String format, Object... values) {
        err.println(line(format, values));
        err.flush();
    }

    /** Prints what a model wrote. A file or pipe gets it as it is. */
    public void generated(String text) {
        out.print(
                isOutputShown()
                        ? UNPRINTABLE
                                .matcher(text)
                                .replaceAll(match -> match.group().isBlank() ? "$0" : escape(match.group()))
                        : text);
        out.flush();
    }

    private static String line(String format, Object... values) {
        return String.format(
                Locale.ROOT,
                format,
                Stream.of(values)
                        .map(value -> value instanceof Number ? value : printable(value.toString()))
                        .toArray());
    }

    public static String printable(String text) {
        return UNPRINTABLE.matcher(text).replaceAll(match -> escape(match.group()));
    }

    private static String escape(String character) {
        return "\\\\u%04x".formatted((int) character.charAt(0));
    }

    /** Unlike {@code System.out}, this throws when a write fails, and gives a file UTF-8 in any locale. */
    public static PrintWriter standardOutput() {
        var stream = new ProxyOutputStream(new FileOutputStream(FileDescriptor.out)) {
            @Override
            protected void handleIOException(IOException e) {
                throw new UncheckedIOException(
                        new IOException("cannot write to standard output: " + e.getMessage(), e));
            }
        };
        return new PrintWriter(stream, true, !hasConsole() ? UTF_8 : System.out.charset());
    }

    /** Reads UTF-8 from a file or a pipe, in any locale. */
    public static BufferedReader standardInput() {
        return new BufferedReader(new InputStreamReader(
                System.in,
                isInputTyped() ? Charset.forName(System.getProperty("stdin.encoding", "UTF-8"), UTF_8) : UTF_8));
    }

    /** Returns the next line, after a prompt if a person types it, or null at the end. */
    public @Nullable String ask(BufferedReader in) throws IOException {
        if (isInputTyped()) {
            err.print("> ");
            err.flush();
        }
        String line = in.readLine();
        return line != null && line.startsWith("\uFEFF") ? line.substring(1) : line;
    }

    public static boolean isInputTyped() {
        return Streams.INPUT_IS_TERMINAL;
    }

    public static boolean isOutputShown() {
        return Streams.OUTPUT_IS_TERMINAL;
    }

    static boolean isErrorShown() {
        return Streams.ERROR_IS_TERMINAL;
    }

    /** {@code System.console()} knows nothing of standard error, and the C library does. */
    private static final class Streams {
        static final boolean INPUT_IS_TERMINAL = isTerminal(0);
        static final boolean OUTPUT_IS_TERMINAL = isTerminal(1);
        static final boolean ERROR_IS_TERMINAL = isTerminal(2);

        @SuppressWarnings("restricted")
        private static boolean isTerminal(int descriptor) {
            Linker linker = Linker.nativeLinker();
            try {
                var isatty = linker.defaultLookup()
                        .find("isatty")
                        .or(() -> linker.defaultLookup().find("_isatty"));
                var signature = FunctionDescriptor.of(ValueLayout.JAVA_INT, ValueLayout.JAVA_INT);
                return (int) linker.downcallHandle(isatty.orElseThrow(), signature)
                                .invokeExact(descriptor)
                        != 0;
            } catch (Throwable _) {
                return hasConsole();
            }
        }
    }

    @SuppressWarnings("SystemConsoleNull") // Since JDK 25, there is again no console without a terminal.
    private static boolean hasConsole() {
        return System.console() != null;
    }
}
