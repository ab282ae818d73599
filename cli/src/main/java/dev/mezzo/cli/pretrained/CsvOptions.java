package dev.mezzo.cli.pretrained;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.MappingIterator;
import com.fasterxml.jackson.dataformat.csv.CsvMapper;
import com.fasterxml.jackson.dataformat.csv.CsvParser;
import com.fasterxml.jackson.dataformat.csv.CsvSchema;
import dev.mezzo.cli.console.Display;
import dev.mezzo.cli.console.Texts;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** Reads texts and their labels from a CSV file. */
final class CsvOptions {
    private static final List<String> TEXT_NAMES = List.of("text", "sentence", "review", "message", "content");
    private static final List<String> LABEL_NAMES =
            List.of("label", "labels", "category", "class", "intent", "sentiment", "target");
    private static final int MOST_TITLE_ROWS = 10;

    @Option(
            names = "--text-column",
            paramLabel = "NAME",
            description = "Default: the column named text, or else the first of two.")
    @Nullable
    String textColumn;

    @Option(
            names = "--label-column",
            paramLabel = "NAME",
            description = "Default: the column named label or category, or else the second of two.")
    @Nullable
    String labelColumn;

    @Option(
            names = "--separator",
            paramLabel = "CHARACTER",
            description = "What is between the columns, or the word tab. Default: a comma.")
    String separator = ",";

    private record Row(int line, List<String> cells) {}

    LabelledTexts read(Path file) throws IOException {
        List<Row> rows = rows(file);
        if (rows.size() < 2) {
            throw new IOException(
                    "%s has no examples; pass a header and then a row for each text and its label".formatted(file));
        }
        List<String> header = rows.getFirst().cells.stream().map(String::strip).toList();
        if (header.size() < 2) {
            throw new IOException(
                    "%s has one column, '%s'; pass CSV with a text and a label, and name any other separator than '%s' with --separator"
                            .formatted(file, shown(header), separator));
        }
        int text = column(file, header, textColumn, TEXT_NAMES);
        int label = column(file, header, labelColumn, LABEL_NAMES);
        boolean unnamed = text < 0 && label < 0;
        if (unnamed) {
            requireNoTitle(file, rows);
        }
        if (header.size() == 2) {
            text = text >= 0 ? text : label == 0 ? 1 : 0;
            label = label >= 0 ? label : 1 - text;
        }
        if (text < 0 || label < 0 || text == label) {
            throw new IOException("%s has the columns '%s'; choose two with --text-column and --label-column"
                    .formatted(file, shown(header)));
        }
        LabelledTexts below = examples(file, rows.subList(1, rows.size()), header.size(), text, label);
        // A first row whose label comes again is an example, and the file has no header.
        return unnamed && below.labels().contains(header.get(label))
                ? examples(file, rows, header.size(), text, label)
                : below;
    }

    /** A title would pass for the header, and the real header for an example. */
    private static void requireNoTitle(Path file, List<Row> rows) throws IOException {
        for (Row row : rows.subList(1, Math.min(rows.size(), MOST_TITLE_ROWS + 1))) {
            List<String> names = row.cells.stream().map(String::strip).toList();
            if (column(file, names, null, TEXT_NAMES) >= 0 && column(file, names, null, LABEL_NAMES) >= 0) {
                throw new IOException(
                        "%s has its header in line %d; remove the lines above it".formatted(file, row.line));
            }
        }
        if (rows.getFirst().cells.stream().skip(1).allMatch(String::isBlank)) {
            throw new IOException("%s starts with '%s', which names no second column; remove any title above the header"
                    .formatted(file, shown(rows.getFirst().cells.subList(0, 1))));
        }
    }

    /** Leaves out the rows without any content, which spreadsheets write below a table. */
    private List<Row> rows(Path file) throws IOException {
        if (!separator.equals("tab") && (separator.length() != 1 || "\"\n\r".contains(separator))) {
            throw new IllegalArgumentException(
                    "--separator cannot be '%s'; pass one character such as ';', or the word tab"
                            .formatted(Display.printable(separator)));
        }
        CsvSchema schema =
                CsvSchema.emptySchema().withColumnSeparator(separator.equals("tab") ? '\t' : separator.charAt(0));
        List<Row> rows = new ArrayList<>();
        int line = 1;
        try (MappingIterator<List<String>> records = new CsvMapper()
                .readerForListOf(String.class)
                .with(schema)
                .with(CsvParser.Feature.WRAP_AS_ARRAY)
                .readValues(Texts.read(file))) {
            while (records.hasNextValue()) {
                List<String> cells = records.nextValue();
                if (!cells.stream().allMatch(String::isBlank)) {
                    rows.add(new Row(line, cells));
                }
                line += 1
                        + (int) cells.stream()
                                .flatMapToInt(String::chars)
                                .filter(c -> c == '\n')
                                .count();
            }
        } catch (JsonProcessingException e) {
            throw new IOException(
                    "%s is not CSV from line %d on: %s; put a text in double quotes and double those inside it, or check --separator"
                            .formatted(file, line, Display.printable(e.getOriginalMessage())),
                    e);
        }
        return rows;
    }

    private static int column(Path file, List<String> header, @Nullable String given, List<String> usual)
            throws IOException {
        if (given != null && !header.contains(given)) {
            throw new IOException("%s has no column '%s'; choose from '%s'".formatted(file, given, shown(header)));
        }
        List<String> lowered =
                header.stream().map(name -> name.toLowerCase(Locale.ROOT)).toList();
        return given != null
                ? header.indexOf(given)
                : usual.stream()
                        .mapToInt(lowered::indexOf)
                        .filter(index -> index >= 0)
                        .findFirst()
                        .orElse(-1);
    }

    private static LabelledTexts examples(Path file, List<Row> rows, int columns, int text, int label)
            throws IOException {
        for (Row row : rows) {
            if (row.cells.size() < columns || !row.cells.stream().skip(columns).allMatch(String::isBlank)) {
                throw new IOException(
                        "%s has %d columns in line %d and %d in its first; put a text that has a separator in double quotes"
                                .formatted(file, row.cells.size(), row.line, columns));
            }
            if (row.cells.get(label).isBlank()) {
                throw new IOException(
                        "%s has no label in line %d; add one, or remove the row".formatted(file, row.line));
            }
        }
        return new LabelledTexts(
                rows.stream().map(row -> row.cells.get(text)).toList(),
                rows.stream().map(row -> row.cells.get(label).strip()).toList());
    }

    private static String shown(List<String> header) {
        String joined = String.join(", ", header);
        return Display.printable(joined.length() > 200 ? joined.substring(0, 200) + "..." : joined);
    }
}
