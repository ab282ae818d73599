package dev.mezzo.cli.input;

import static java.util.stream.Collectors.counting;
import static java.util.stream.Collectors.groupingBy;

import dev.mezzo.cli.input.CsvDialect.Row;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Pattern;

/**
 * A table's dialect, and where it starts below any title, as its first rows show them.
 *
 * @param top the header, or the first example if there is none
 * @param isNamed whether that row surely is the header
 * @param evenRows how many of the first rows have the commonest number of cells, or 0 for a single column
 */
record TableLayout(CsvDialect dialect, Row top, boolean isNamed, long evenRows) {
    /** Texts hold the earlier ones more rarely, so those win a tie. */
    static final List<Character> USUAL_SEPARATORS = List.of('\t', ';', '|', ',');

    /** How far down a header is looked for, unless both the file's name and the header itself leave no doubt. */
    static final int TOP_ROWS = 10;

    private static final int SAMPLED_ROWS = 100;

    /** Tells whether a file's first lines have a header. Prose has no tabs, so between those a column of texts is enough. */
    static boolean hasHeader(List<String> lines) {

        for (char separator : USUAL_SEPARATORS) {
            for (int i = 0; i < lines.size(); i++) {
                Row row = new Row(i + 1, List.of(lines.get(i).split(Pattern.quote(String.valueOf(separator)))));
                boolean rowFollows = i + 1 < lines.size() && lines.get(i + 1).indexOf(separator) >= 0;
                if (ColumnNames.areUsual(row.cells())
                        ? i == 0 || rowFollows
                        : separator == '\t'
                                && rowFollows
                                && row.filledCells() > 1
                                && ColumnNames.hasUsualText(row.cells())) {
                    return true;
                }
            }
        }
        return false;
    }

    static TableLayout of(Path file, String text, List<Character> separators, ColumnNames names) throws IOException {
        List<TableLayout> candidates = new ArrayList<>();
        for (char separator : separators) {
            with(separator, file, text, names).ifPresent(candidates::add);
        }
        TableLayout best = candidates.stream()
                .max(Comparator.comparing(TableLayout::isNamed).thenComparingLong(TableLayout::evenRows))
                .orElseThrow(() -> Table.noRows(file));
        Optional<TableLayout> oneColumn = with(CsvDialect.NO_SEPARATOR, file, text, names);
        boolean namesOneColumn = oneColumn
                .filter(layout -> names.textIn(layout.top.cells()) >= 0 && !names.needsLabels())
                .isPresent();
        return best.top.cells().size() == 1 || (!best.isNamed && (best.evenRows == 0 || namesOneColumn))
                ? oneColumn.orElse(best)
                : best;
    }

    private static Optional<TableLayout> with(char separator, Path file, String text, ColumnNames names)
            throws IOException {
        CsvDialect quoted = new CsvDialect(separator, true, false);
        List<Row> rows;
        try {
            rows = quoted.rows(file, text, SAMPLED_ROWS);
        } catch (IOException _) {
            rows = quoted.withoutQuotes().rows(file, text, SAMPLED_ROWS);
        }
        if (rows.isEmpty()) {
            return Optional.empty();
        }
        Map.Entry<Integer, Long> commonest = Collections.max(
                rows.stream()
                        .collect(groupingBy(row -> row.cells().size(), counting()))
                        .entrySet(),
                Map.Entry.<Integer, Long>comparingByValue().thenComparing(Map.Entry.comparingByKey()));
        int width = commonest.getKey();
        Optional<Row> header =
                rows.stream().filter(row -> names.areAllIn(row.cells())).findFirst();
        Optional<Row> namingTexts = rows.stream()
                .limit(TOP_ROWS)
                .filter(row -> !names.needsLabels() && row.cells().size() >= width && names.textIn(row.cells()) >= 0)
                .findFirst();
        Row top = header.or(() -> namingTexts)
                .orElse(rows.stream()
                        .filter(row -> width == 1
                                || (row.cells().size() >= width
                                        && (row.filledCells() > 1 || names.textIn(row.cells()) > 0)))
                        .findFirst()
                        .orElse(rows.getFirst()));
        boolean padded = top.filledCells() > 1
                && top.cells().stream().skip(1).allMatch(cell -> cell.isEmpty() || cell.startsWith(" "));
        return Optional.of(new TableLayout(
                new CsvDialect(separator, true, padded),
                top,
                header.isPresent(),
                width > 1 ? commonest.getValue() : 0));
    }
}
