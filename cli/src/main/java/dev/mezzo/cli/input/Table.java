package dev.mezzo.cli.input;

import static java.util.stream.Collectors.counting;
import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.joining;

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
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The texts, pairs and labels of a CSV or TSV file. What could be read in two ways is refused, with the flag that decides it. */
public final class Table {
    /** Columns that only number or name the rows, and so cannot be their labels. */
    private static final Pattern IDENTIFIER = Pattern.compile("|(.*[_ ]|q|pair)?(id|idx|index)_?\\d?|unnamed: \\d+");

    /** What each row holds. */
    public enum Content {
        TEXTS,
        LABELS,
        MATCHES,
        REPLIES
    }

    private final Path file;
    private final String text;
    private final ColumnNames names;
    private final @Nullable Content expected;
    private final TableLayout layout;
    private final List<String> header;

    private int textColumn;

    /** -1 if each row has one text. */
    private int pairColumn = -1;

    private Content content = Content.TEXTS;

    /** -1 if the rows have no labels, or those are not needed. */
    private int labelColumn = -1;

    private boolean hasHeader;
    private List<Row> rows = List.of();

    /** Takes what the rows are expected to hold, where they could be read in two ways. */
    Table(Path file, String text, List<Character> separators, ColumnNames names, @Nullable Content expected)
            throws IOException {
        this.expected = expected;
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
        if (names.hasFlags() && !layout.isNamed()) {
            throw refusal(
                    "has no column '%s'; choose from '%s'",
                    names.missingIn(header).orElse(""), shown(header));
        }
        labelColumn = -1;
        pairColumn = -1;
        textColumn = names.textIn(header);
        List<Integer> filled = IntStream.range(0, header.size())
                .filter(i -> !header.get(i).isEmpty())
                .boxed()
                .toList();
        Optional<PairNames> pair = names.pairIn(header).or(() -> questionsAndAnswers(all, filled));
        if (pair.isPresent()) {
            choosePair(pair.get());
        } else if (names.pair() != null) {
            throw refusal("has the columns '%s'; name that of the first texts with --text-column", shown(header));
        } else if (!names.needsLabels()) {
            chooseTexts(all, filled);
        } else {
            chooseLabels(all, filled);
        }
        if (textColumn < 0 || (content == Content.LABELS && (labelColumn < 0 || labelColumn == textColumn))) {
            throw refusal(
                    "has the columns '%s'; choose with %s",
                    shown(header),
                    names.needsLabels()
                            ? "--text-column, and --label-column or --pair-column"
                            : "--text-column, or end its name with .txt to take each line as a text");
        }
        for (int column : new int[] {textColumn, pairColumn, labelColumn}) {
            if (hasHeader
                    && column >= 0
                    && header.lastIndexOf(header.get(column)) != header.indexOf(header.get(column))) {
                throw refusal("has two columns named '%s'; rename one", header.get(column));
            }
        }
    }

    /** An answer is a label if most answers come again, and otherwise a text to be found. */
    private Optional<PairNames> questionsAndAnswers(List<Row> all, List<Integer> filled) {
        int answers = ColumnNames.indexOf("answer", header);
        if (!names.needsLabels() || names.hasFlags() || answers < 0 || names.labelIn(header) >= 0) {
            return Optional.empty();
        }

        return Stream.of("question", "query")
                .filter(name -> ColumnNames.indexOf(name, header) >= 0)
                .filter(name -> expected != null
                        ? expected == Content.MATCHES
                        : filled.size() > 2
                                || (areMostlyUnique(all, answers)
                                        && (textColumn >= 0
                                                || areMostlyUnique(all, ColumnNames.indexOf(name, header)))))
                .map(name -> new PairNames(name, "answer", PairNames.Kind.ANY))
                .findFirst();
    }

    private static boolean areMostlyUnique(List<Row> all, int column) {
        List<Row> examples = all.subList(1, all.size());
        return 2
                        * counts(examples, column).values().stream()
                                .filter(count -> count == 1)
                                .count()
                > examples.size();
    }

    private void choosePair(PairNames pair) throws IOException {
        if (names.need() == ColumnNames.Need.TEXTS) {
            throw refusal(
                    "holds pairs of texts (%s and %s), and the command reads one text in each row; choose it with --text-column",
                    pair.first(), pair.second());
        }
        hasHeader = true;
        textColumn = ColumnNames.indexOf(pair.first(), header);
        pairColumn = ColumnNames.indexOf(pair.second(), header);
        if (names.needsLabels()) {
            // Names that say what the pairs are override a column that only sorts them, such as a category.
            labelColumn = names.label() != null || pair.kind() == PairNames.Kind.ANY
                    ? names.labelIn(header)
                    : ColumnNames.indexOf("label", header);
            content = labelColumn >= 0 ? Content.LABELS : unlabelled(pair);
        }
        if (textColumn == pairColumn || labelColumn == textColumn || labelColumn == pairColumn) {
            throw refusal(
                    "has the columns '%s'; name a different one with each of --text-column, --pair-column and --label-column",
                    shown(header));
        }
    }

    private Content unlabelled(PairNames pair) throws IOException {
        if (pair.kind() == PairNames.Kind.PREFERENCE) {
            throw refusal(
                    "holds preferences (%s and %s), which finetune cannot learn; pass prompts and their completions",
                    pair.first(), pair.second());
        }
        // A score or a label under an unusual name would say that only some of the pairs match.
        for (int column = 0;
                pair.kind() == PairNames.Kind.ANY && names.pair() == null && column < header.size();
                column++) {
            String name = ColumnNames.key(header.get(column));
            if (column != textColumn
                    && column != pairColumn
                    && !name.equals("negative")
                    && !IDENTIFIER.matcher(name).matches()) {
                throw refusal(
                        "holds pairs of texts (%s and %s) and the column %s; name their labels with --label-column, or pass --pair-column %s if every pair is a match",
                        pair.first(), pair.second(), nameOf(column), pair.second());
            }
        }
        return pair.kind() == PairNames.Kind.REPLY ? Content.REPLIES : Content.MATCHES;
    }

    private void chooseTexts(List<Row> all, List<Integer> filled) throws IOException {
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
        content = Content.LABELS;
        if (filled.size() < 2) {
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
                || row.cells().size() <= pairColumn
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

    public Content content() {
        return content;
    }

    public boolean hasPairs() {
        return pairColumn >= 0;
    }

    List<String> texts() {
        return column(textColumn);
    }

    /** Returns the second text of each row, or none. */
    List<String> seconds() {
        return column(pairColumn);
    }

    private List<String> column(int column) {
        return column < 0
                ? List.of()
                : rows.stream().map(row -> row.cell(column)).toList();
    }

    public LabelledTexts labelled() {
        return new LabelledTexts(texts(), seconds(), labels());
    }

    public TextPairs matches() throws IOException {
        return new TextPairs(filled(textColumn), filled(pairColumn), filled(extraColumn("negative")));
    }

    public List<Conversation> conversations() throws IOException {
        List<String> replies = filled(pairColumn);
        List<Integer> system = extraColumns(Conversation.SYSTEM_NAMES);
        List<Integer> input = extraColumns(Conversation.INPUT_NAMES);
        return IntStream.range(0, rows.size())
                .mapToObj(i -> {
                    Row row = rows.get(i);
                    return Conversation.of(
                            "%s, line %d".formatted(file, row.line()),
                            Conversation.joined(system.stream().map(row::cell).toList()),
                            row.cell(textColumn),
                            Conversation.joined(input.stream().map(row::cell).toList()),
                            replies.get(i));
                })
                .toList();
    }

    private List<Integer> extraColumns(List<String> usual) {
        return usual.stream()
                .map(this::extraColumn)
                .filter(column -> column >= 0)
                .toList();
    }

    private List<String> filled(int column) throws IOException {
        for (Row row : rows) {
            if (column >= 0 && trimmed(row.cell(column)).isEmpty()) {
                throw refusal(
                        "has no text in column %s in line %d; add one, or remove the row", nameOf(column), row.line());
            }
        }
        return column(column);
    }

    /** Returns the index of a further column that goes with a pair, or -1. */
    private int extraColumn(String name) {
        int column = ColumnNames.indexOf(name, header);
        return column == textColumn || column == pairColumn ? -1 : column;
    }

    private List<String> labels() {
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
                        (pairColumn < 0 ? "" : ", paired with column " + nameOf(pairColumn))
                                + (labelColumn < 0 ? "" : ", labels from column " + nameOf(labelColumn))
                                + mention(Content.MATCHES, "negative", "negatives")
                                + Conversation.SYSTEM_NAMES.stream()
                                        .map(name -> mention(Content.REPLIES, name, "system messages"))
                                        .collect(joining())
                                + Conversation.INPUT_NAMES.stream()
                                        .map(name -> mention(Content.REPLIES, name, "the rest of each prompt"))
                                        .collect(joining()));
    }

    private String mention(Content usedIn, String name, String meaning) {
        return content != usedIn || extraColumn(name) < 0
                ? ""
                : ", %s from column %s".formatted(meaning, nameOf(extraColumn(name)));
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
