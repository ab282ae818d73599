package dev.mezzo.cli.input;

import static java.util.stream.Collectors.counting;
import static java.util.stream.Collectors.groupingBy;

import dev.mezzo.cli.input.CsvDialect.Row;
import java.io.IOException;
import java.nio.file.Path;
import java.text.Normalizer;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;

/** The texts and labels of a CSV or TSV file. What could be read in two ways is refused, with the flag that decides it. */
final class Table {
    private final Path file;
    private final String text;
    private final ColumnNames names;
    private final TableLayout layout;
    private final List<String> header;

    private int textColumn;

    /** -1 if labels are not needed. */
    private int labelColumn = -1;

    private boolean hasHeader;
    private List<Row> rows = List.of();

    Table(Path file, String text, List<Character> separators, ColumnNames names) throws IOException {
        this.file = file;
        // Excel's hint, which the rows make plain anyway.
        this.text = text.matches("(?s)sep=.\n.*") ? text.substring("sep=,".length()) : text;
        this.names = names;
        this.layout = TableLayout.of(file, this.text, separators, names);
        this.header = layout.top().cells().stream().map(Table::trimmed).toList();
        try {
            read(layout.dialect());
        } catch (IOException withQuotes) {
            // Many programs write a quote as any other character, above all between tabs.
            try {
                read(layout.dialect().withoutQuotes());
            } catch (IOException _) {
                throw withQuotes;
            }
        }
    }

    private void read(CsvDialect dialect) throws IOException {
        List<Row> all = dialect.rows(file, text, Integer.MAX_VALUE).stream()
                .filter(row -> row.line() >= layout.top().line())
                .toList();
        // Without quotes, a quoted header shows that the file does use them.
        if (all.isEmpty()
                || (dialect.quotes()
                        ? all.getFirst().line() != layout.top().line()
                        : !all.getFirst().cells().stream()
                                .map(Table::trimmed)
                                .toList()
                                .equals(header))) {
            throw refusal(
                    "has a quote that is not closed in or above line %d; remove it",
                    layout.top().line());
        }
        chooseColumns(all);
        List<String> first = all.getFirst().cells();
        // Files that were joined repeat their header.
        rows = all.stream()
                .filter(row -> !(hasHeader && row.cells().equals(first)))
                .toList();
        if (rows.isEmpty()) {
            throw noRows(file);
        }
        for (Row row : rows) {
            requireComplete(row);
        }
        long empty = texts().stream().filter(cell -> trimmed(cell).isEmpty()).count();
        if (empty == rows.size() || (names.needsLabels() && 2 * empty > rows.size())) {
            throw refusal(
                    "has no text in column %s in %d of its %d rows; fill them in, or choose with --text-column",
                    nameOf(textColumn), empty, rows.size());
        }
        if (header.size() > 1 && rows.stream().anyMatch(row -> row.lineCount() > 1)) {
            requireNoRowInAText(dialect);
        }
    }

    private void chooseColumns(List<Row> all) throws IOException {
        if ((names.text() != null || names.label() != null) && !layout.isNamed()) {
            throw refusal(
                    "has no column '%s'; choose from '%s'",
                    names.text() != null && names.textIn(header) < 0 ? names.text() : String.valueOf(names.label()),
                    shown(header));
        }
        textColumn = names.textIn(header);
        List<Integer> filled = IntStream.range(0, header.size())
                .filter(i -> !header.get(i).isEmpty())
                .boxed()
                .toList();
        if (!names.needsLabels()) {
            chooseTexts(all, filled);
        } else {
            chooseLabels(all, filled);
        }
        if (textColumn < 0 || (names.needsLabels() && (labelColumn < 0 || labelColumn == textColumn))) {
            throw refusal(
                    "has the columns '%s'; choose with %s",
                    shown(header),
                    names.needsLabels()
                            ? "--text-column and --label-column"
                            : "--text-column, or end its name with .txt to take each line as a text");
        }
        for (int column : new int[] {textColumn, labelColumn}) {
            if (hasHeader
                    && column >= 0
                    && header.lastIndexOf(header.get(column)) != header.indexOf(header.get(column))) {
                throw refusal("has two columns named '%s'; rename one", header.get(column));
            }
        }
    }

    private void chooseTexts(List<Row> all, List<Integer> filled) throws IOException {
        Optional<List<String>> pair = names.pairIn(header);
        if (pair.isPresent()) {
            throw refusal(
                    "holds pairs of texts (%s), and the command reads one text in each row; choose it with --text-column",
                    String.join(" and ", pair.get()));
        }
        hasHeader = textColumn >= 0;
        if (filled.size() == 1) {
            textColumn = filled.getFirst();
            if (hasHeader
                    && !layout.isNamed()
                    && ColumnNames.isEverydayWord(header.get(textColumn))
                    && text.lines().limit(layout.top().line() - 1L).anyMatch(line -> !line.isBlank())) {
                throw refusal(
                        "has '%s' in line %d, which may be a header or a text; pass it to --text-column, or end the file's name with .txt",
                        header.get(textColumn), layout.top().line());
            }
        } else if (hasHeader && !layout.isNamed() && recurs(all, textColumn, 0)) {
            // A name that comes again below is a label.
            textColumn = -1;
        }
    }

    private void chooseLabels(List<Row> all, List<Integer> filled) throws IOException {
        Optional<List<String>> pair = names.pairIn(header);
        if (pair.isPresent()) {
            throw refusal(
                    "holds pairs of texts (%s), which finetune cannot learn; pass one text and its label in each row",
                    String.join(" and ", pair.get()));
        } else if (filled.size() < 2) {
            throw refusal(
                    "has one column, '%s'; pass a table with a text and a label in each row, and name an unusual separator with --separator",
                    shown(header));
        }
        labelColumn = names.labelIn(header);
        hasHeader = true;
        if (filled.size() != 2) {
            return;
        }
        // A name that comes again below is a label, and its row an example.
        if (!layout.isNamed() && filled.stream().anyMatch(column -> recurs(all, column, 0))) {
            textColumn = -1;
            labelColumn = -1;
        }
        int left = filled.getFirst();
        int right = filled.getLast();
        if (textColumn < 0 && labelColumn < 0) {
            labelColumn = counts(all, left).size() < counts(all, right).size() ? left : right;
            hasHeader = !recurs(all, labelColumn, 0);
            if (hasHeader
                    && all.size() > 2
                    && !recurs(all, labelColumn, 1)
                    && 2 * counts(all, labelColumn).size() < all.size()) {
                throw refusal(
                        "has no row that surely is its header, and may start with a title; name the columns with --text-column and --label-column");
            }
        }
        labelColumn = labelColumn >= 0 ? labelColumn : left + right - textColumn;
        textColumn = textColumn >= 0 ? textColumn : left + right - labelColumn;
    }

    private static Map<String, Long> counts(List<Row> rows, int column) {
        return rows.stream().collect(groupingBy(row -> label(row.cell(column)), counting()));
    }

    /** Tells whether a row's cell comes again in a row that is not just a copy of it. */
    private static boolean recurs(List<Row> rows, int column, int index) {
        Row own = rows.get(index);
        String value = label(own.cell(column));
        return rows.stream()
                .anyMatch(row -> !row.cells().equals(own.cells())
                        && label(row.cell(column)).equals(value));
    }

    private void requireComplete(Row row) throws IOException {
        if ((row.cells().size() <= textColumn && labelColumn < 0)
                || row.cells().stream()
                        .skip(width())
                        .anyMatch(cell -> !trimmed(cell).isEmpty())) {
            throw refusal(
                    "has %d columns in line %d and %d in its first row; put a text that has a separator in double quotes",
                    row.cells().size(), row.line(), width());
        } else if (labelColumn >= 0
                && (row.cells().size() <= textColumn
                        || label(row.cell(labelColumn)).isEmpty())) {
            throw refusal(
                    "has no %s in line %d, '%s'; add one, or remove the row",
                    label(row.cell(labelColumn)).isEmpty() ? "label" : "text", row.line(), shown(row.cells()));
        }
    }

    /** The header's empty cells at the end are no columns, and must not take in the rest of a text with a separator. */
    private int width() {
        int width = header.size();
        while (width > 1 && header.get(width - 1).isEmpty()) {
            width--;
        }
        return width;
    }

    /** If one text starts with a stray quote and a later one ends with one, the rows between them pass for one text. */
    private void requireNoRowInAText(CsvDialect dialect) throws IOException {
        Map<Integer, Row> lines = new HashMap<>();
        dialect.withoutQuotes().rows(file, text, Integer.MAX_VALUE).forEach(line -> lines.put(line.line(), line));
        int column = labelColumn >= 0 ? labelColumn : names.labelIn(header);
        Set<String> known = column < 0 ? Set.of() : counts(rows, column).keySet();
        for (Row row : rows) {
            List<Row> inside = IntStream.range(row.line(), row.line() + row.lineCount())
                    .mapToObj(lines::get)
                    .filter(Objects::nonNull)
                    .toList();
            if (inside.size() > 1
                    && inside.stream().allMatch(line -> line.cells().size() == header.size() && line.filledCells() > 1)
                    // Commas are common in texts, so with them it also takes a label on most of the lines.
                    && (dialect.separator() == '\t' || (column >= 0 && mostHaveLabels(inside, column, known)))) {
                throw refusal(
                        "has a quote in line %d that takes in the next %d rows; put that text in double quotes and double those inside it",
                        row.line(), inside.size() - 1);
            }
        }
    }

    private static boolean mostHaveLabels(List<Row> lines, int column, Set<String> known) {
        long labelled = counts(lines, column).entrySet().stream()
                .filter(label -> known.contains(label.getKey()) || label.getValue() > 2)
                .mapToLong(Map.Entry::getValue)
                .sum();
        return 2 * labelled > lines.size();
    }

    List<String> texts() {
        return rows.stream().map(row -> row.cell(textColumn)).toList();
    }

    List<String> labels() {
        return rows.stream().map(row -> label(row.cell(labelColumn))).toList();
    }

    /** Labels that look the same are the same. */
    private static String label(String cell) {
        return Normalizer.normalize(trimmed(cell), Normalizer.Form.NFC);
    }

    /** Unlike {@code strip}, this takes off no-break and zero-width spaces too. */
    static String trimmed(String cell) {
        IntPredicate blank = c -> Character.isWhitespace(c) || Character.isSpaceChar(c) || c == 0x200B || c == 0xFEFF;
        int start = 0;
        int end = cell.length();
        while (start < end && blank.test(cell.charAt(start))) {
            start++;
        }
        while (start < end && blank.test(cell.charAt(end - 1))) {
            end--;
        }
        return cell.substring(start, end);
    }

    /** Says what was read. */
    @Override
    public String toString() {
        return "%s: %d rows%s, texts from column %s%s"
                .formatted(
                        file,
                        rows.size(),
                        !hasHeader
                                ? " and no header"
                                : layout.top().line() > 1
                                        ? " below line " + layout.top().line()
                                        : "",
                        nameOf(textColumn),
                        labelColumn < 0 ? "" : ", labels from column " + nameOf(labelColumn));
    }

    private String nameOf(int column) {
        return hasHeader ? "'" + shown(List.of(header.get(column))) + "'" : String.valueOf(column + 1);
    }

    static IOException noRows(Path file) {
        return new IOException("%s has no examples; pass a header and then a row for each text".formatted(file));
    }

    @SuppressWarnings("AnnotateFormatMethod") // The annotation is not on the class path.
    private IOException refusal(String reason, Object... values) {
        return new IOException(file + " " + reason.formatted(values));
    }

    private static String shown(List<String> cells) {
        String joined = String.join(", ", cells);
        return joined.length() > 200 ? joined.substring(0, 200) + "..." : joined;
    }
}
