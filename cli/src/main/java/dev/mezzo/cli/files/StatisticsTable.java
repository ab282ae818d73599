package dev.mezzo.cli.files;

import dev.mezzo.cli.console.Display;
import dev.mezzo.cli.console.Terminal;
import dev.mezzo.io.TensorFile;
import dev.mezzo.io.TensorStatistics;
import dev.mezzo.io.TensorStatistics.CastError;
import java.io.PrintWriter;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.OptionalDouble;
import java.util.stream.IntStream;

/** What {@code inspect} prints for people. */
final class StatisticsTable {
    /** A longer cell pushes its own row aside, and widens no other. */
    private static final int MAX_COLUMN = 100;

    private StatisticsTable() {}

    /** A tensor that Mezzo cannot read has no statistics. */
    static void print(TensorFile file, Map<String, TensorStatistics> statistics, PrintWriter out) {
        List<String> heading = new ArrayList<>(List.of("tensor", "dtype", "shape", "range"));
        TensorStatistics.DTYPES.forEach(format -> heading.add(Display.name(format)));
        TensorStatistics.FORMATS.forEach(format -> heading.add(format.name()));
        List<List<String>> rows = new ArrayList<>(List.of(heading));
        long values = 0;
        for (String name : file.names()) {
            List<String> row = new ArrayList<>(List.of(
                    Terminal.printable(name),
                    Terminal.printable(Display.type(file, name)),
                    file.shape(name).toString()));
            TensorStatistics own = statistics.get(name);
            if (own == null) {
                row.add("not readable");
            } else {
                row.add(describeRange(own));
                own.casts().values().forEach(cast -> row.add(describe(cast)));
                own.scaledErrors().values().forEach(error -> row.add(describe(error)));
            }
            rows.add(row);
            values += file.shape(name).numel();
        }
        printTable(rows, out);
        out.printf(Locale.ROOT, "%nTensors: %,d. Values: %,d.%n", file.names().size(), values);
        out.println("Under each format: the relative error, and how many values overflow or are flushed to zero.");
        file.metadata().forEach((key, value) -> out.println(Terminal.printable("metadata " + key + ": " + value)));
    }

    private static String describeRange(TensorStatistics statistics) {
        String finite = statistics
                .min()
                .map(min -> brief(min) + " to " + brief(statistics.max().orElseThrow()))
                .orElse("-");
        return finite + count(statistics.nans(), "NaN") + count(statistics.infinities(), "infinite");
    }

    private static String brief(Number value) {
        return value instanceof Long ? value.toString() : String.format(Locale.ROOT, "%.5g", value.doubleValue());
    }

    private static String describe(CastError cast) {
        return describe(cast.relativeError())
                + count(cast.overflowed(), "overflowed")
                + count(cast.flushed(), "flushed");
    }

    private static String describe(OptionalDouble error) {
        return error.isEmpty()
                ? "-"
                : error.getAsDouble() == 0 ? "0" : String.format(Locale.ROOT, "%.1e", error.getAsDouble());
    }

    private static String count(long count, String what) {
        return count == 0 ? "" : ", " + count + " " + what;
    }

    private static void printTable(List<List<String>> rows, PrintWriter out) {
        int[] widths = IntStream.range(0, rows.getFirst().size())
                .map(column -> rows.stream()
                        .filter(row -> column < row.size())
                        .mapToInt(row -> Math.min(MAX_COLUMN, row.get(column).length()))
                        .max()
                        .orElseThrow())
                .toArray();
        for (List<String> row : rows) {
            StringBuilder line = new StringBuilder();
            for (int column = 0; column < row.size(); column++) {
                String cell = row.get(column);
                line.append(cell).repeat(' ', Math.max(0, widths[column] - cell.length()) + 2);
            }
            out.println(line.toString().stripTrailing());
        }
    }
}
