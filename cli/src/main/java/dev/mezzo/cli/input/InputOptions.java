package dev.mezzo.cli.input;

import java.io.BufferedReader;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.OptionalLong;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** The flags that say how a pretrained model's texts are read, and the choice between a table and plain text. */
public final class InputOptions {
    public static final String TEXTS_HELP = "One text on each line, or a .csv or .tsv table with a column of texts.";

    private static final Pattern JSON = Pattern.compile("\\s*\\[?\\s*\\{\\s*\"[^\"\\n]*\"\\s*:");

    @Option(
            names = "--text-column",
            order = 121,
            paramLabel = "NAME",
            description = "A table's column of texts. Default: one with a usual name, such as text.")
    @Nullable
    String textColumn;

    @Option(
            names = "--separator",
            order = 123,
            paramLabel = "CHARACTER",
            description = "What is between a table's columns, or the word tab. Default: what the file uses.")
    @Nullable
    String separator;

    @Mixin
    EncodingOption encoding = new EncodingOption();

    /** Reads a whole text or table. */
    public String read(Path file) throws IOException {
        String text = encoding.file(file).read();
        refuseJson(file, text);
        return text;
    }

    /** As {@link #read}, for a command that also takes JSON. */
    public String readAny(Path file) throws IOException {
        return encoding.file(file).read();
    }

    /** Tells by the flags, the file's name, or a header among the first lines. */
    public boolean isTable(Path file, String start) {
        return textColumn != null
                || separator != null
                || file.toString().matches("(?is).*\\.[ct]sv")
                || TableLayout.hasHeader(
                        start.lines().limit(TableLayout.TOP_ROWS).toList());
    }

    /** Reads a table to learn from, or to test on what was learned from one that held {@code expected}. */
    public Table examples(
            Path file, String text, PairOption pairs, @Nullable String labelColumn, Table.@Nullable Content expected)
            throws IOException {
        return new Table(
                file,
                text,
                separators(),
                new ColumnNames(textColumn, pairs.column, labelColumn, ColumnNames.Need.EXAMPLES),
                expected);
    }

    /** Opens a table's column of texts, or else a text's lines. Empty lines count, so that results line up with the file. */
    public Texts texts(Path file, Consumer<String> notes) throws IOException {
        return texts(file, new ColumnNames(textColumn, null, null, ColumnNames.Need.TEXTS), notes);
    }

    /** As {@link #texts(Path, Consumer)}, but a table may hold pairs. */
    public Texts textsOrPairs(Path file, PairOption pairs, Consumer<String> notes) throws IOException {
        return texts(file, new ColumnNames(textColumn, pairs.column, null, ColumnNames.Need.TEXTS_OR_PAIRS), notes);
    }

    private Texts texts(Path file, ColumnNames names, Consumer<String> notes) throws IOException {
        OptionalLong total = OptionalLong.empty();
        if (Files.isRegularFile(file)) {
            // A first pass also finds a bad line before hours have gone into those above it.
            try (BufferedReader lines = encoding.file(file).lines()) {
                total = OptionalLong.of(lines.lines().count());
            }
        }
        BufferedReader lines = encoding.file(file).lines();
        try {
            List<String> first = lines.lines().limit(TableLayout.TOP_ROWS).toList();
            if (first.isEmpty()) {
                throw new IOException("%s is empty; pass a file with one text on each line".formatted(file));
            }
            String start = String.join("\n", first);
            refuseJson(file, start);
            if (!names.hasFlags() && !isTable(file, start)) {
                return new Texts(first, lines, total);
            }
            String text = total.isPresent()
                    ? read(file)
                    : start + "\n" + TextFile.withUnixLineEndings(lines.readAllAsString());
            lines.close();
            Table table = new Table(file, text, separators(), names, null);
            notes.accept(table.toString());
            return new Texts(table.texts(), table.seconds());
        } catch (IOException | RuntimeException e) {
            lines.close();
            throw e;
        }
    }

    /** A .txt file is taken at its word, so that a model can still learn or embed JSON as text. */
    public static boolean isJson(Path file, String start) {
        String name = file.toString();
        return name.matches("(?is).*\\.(nd)?jsonl?")
                || (!name.matches("(?is).*\\.txt") && JSON.matcher(start).lookingAt());
    }

    private static void refuseJson(Path file, String start) throws IOException {
        if (isJson(file, start)) {
            throw new IOException(
                    "%s is JSON or JSON Lines, which Mezzo reads only as conversations to learn from; export it as CSV, or end its name with .txt to take it as plain text"
                            .formatted(file));
        }
    }

    private List<Character> separators() {
        if (separator == null) {
            return TableLayout.USUAL_SEPARATORS;
        } else if (List.of("tab", "\\t").contains(separator)) {
            return List.of('\t');
        } else if (separator.length() != 1 || "\"\n\r".contains(separator)) {
            throw new IllegalArgumentException(
                    "--separator cannot be '%s'; pass one character such as ';', or the word tab".formatted(separator));
        }
        return List.of(separator.charAt(0));
    }
}
