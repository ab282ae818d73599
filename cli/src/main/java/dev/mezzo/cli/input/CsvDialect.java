package dev.mezzo.cli.input;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.MappingIterator;
import com.fasterxml.jackson.databind.ObjectReader;
import com.fasterxml.jackson.dataformat.csv.CsvMapper;
import com.fasterxml.jackson.dataformat.csv.CsvParser;
import com.fasterxml.jackson.dataformat.csv.CsvSchema;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;

/**
 * One way in which tables are written.
 *
 * @param quotes whether double quotes enclose a cell, or are ordinary characters
 * @param padded whether a space follows each separator
 */
record CsvDialect(char separator, boolean quotes, boolean padded) {
    /** No text holds it, so each row is one cell. */
    static final char NO_SEPARATOR = 0;

    private static final ObjectReader READER =
            new CsvMapper().readerForListOf(String.class).with(CsvParser.Feature.WRAP_AS_ARRAY);

    /** @param line where the row starts, counting from 1 */
    record Row(int line, List<String> cells) {
        String cell(int column) {
            return column < cells.size() ? cells.get(column) : "";
        }

        int lineCount() {
            return 1
                    + cells.stream()
                            .mapToInt(cell ->
                                    (int) cell.chars().filter(c -> c == '\n').count())
                            .sum();
        }

        long filledCells() {
            return cells.stream().filter(cell -> !Table.trimmed(cell).isEmpty()).count();
        }
    }

    CsvDialect withoutQuotes() {
        return new CsvDialect(separator, false, padded);
    }

    /** Returns the first rows that have any content. In a single column, that includes "", as pandas writes an empty text. */
    List<Row> rows(Path file, String text, int most) throws IOException {
        CsvSchema schema = CsvSchema.emptySchema().withColumnSeparator(separator);
        ObjectReader reader = READER.with(quotes ? schema : schema.withoutQuoteChar());
        List<Row> rows = new ArrayList<>();
        Iterator<String> lines = text.lines().iterator();
        int line = 1;
        try (MappingIterator<List<String>> records =
                (padded ? reader.with(CsvParser.Feature.TRIM_SPACES) : reader).readValues(text)) {
            while (rows.size() < most && records.hasNextValue()) {
                Row row = new Row(line, records.nextValue());
                boolean quoted = false;
                for (int i = 0; separator == NO_SEPARATOR && i < row.lineCount() && lines.hasNext(); i++) {
                    quoted |= lines.next().startsWith("\"");
                }
                if (row.filledCells() > 0 || quoted) {
                    rows.add(row);
                }
                line += row.lineCount();
            }
        } catch (JsonProcessingException e) {
            throw new IOException(
                    "%s is not CSV from line %d on: %s; put a text in double quotes and double those inside it"
                            .formatted(file, line, e.getOriginalMessage()),
                    e);
        }
        return rows;
    }
}
