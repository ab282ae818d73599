package dev.mezzo.cli.files;

import dev.mezzo.cli.console.Display;
import dev.mezzo.cli.files.Survey.Damage;
import dev.mezzo.io.TensorFile;
import java.io.PrintWriter;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.OptionalDouble;
import java.util.stream.IntStream;

/** What {@code inspect} prints for people. */
final class SurveyTable {
    /** A longer cell pushes its own row aside, and widens no other. */
    private static final int MAX_COLUMN = 100;

    private SurveyTable() {}

    /** A tensor that Mezzo cannot read has no survey. */
    static void print(TensorFile file, Map<String, Survey> surveys, PrintWriter out) {
        List<String> heading = new ArrayList<>(List.of("tensor", "dtype", "shape", "range"));
        Survey.FORMATS.forEach(format -> heading.add(Display.name(format)));
        ScaledErrors.FORMATS.forEach(format -> heading.add(format.name()));
        List<List<String>> rows = new ArrayList<>(List.of(heading));
        long values = 0;
        for (String name : file.names()) {
            List<String> row = new ArrayList<>(List.of(
                    Display.printable(name),
                    Display.printable(Display.type(file, name)),
                    file.shape(name).toString()));
            Survey survey = surveys.get(name);
            if (survey == null) {
                row.add("not readable");
            } else {
                row.add(describeRange(survey));
                survey.damages.forEach(damage -> row.add(describe(damage)));
                ScaledErrors scaled = survey.scaled;
                if (scaled != null) {
                    ScaledErrors.FORMATS.forEach(format -> row.add(describe(scaled.of(format))));
                }
            }
            rows.add(row);
            values += file.shape(name).numel();
        }
        printTable(rows, out);
        out.printf(Locale.ROOT, "%nTensors: %,d. Values: %,d.%n", file.names().size(), values);
        out.println("Under each format: the relative error, and how many values overflow or are flushed to zero.");
        file.metadata().forEach((key, value) -> out.println(Display.printable("metadata " + key + ": " + value)));
    }

    private static String describeRange(Survey survey) {
        String finite = survey.range()
                .map(range -> brief(range.min()) + " to " + brief(range.max()))
                .orElse("-");
        return finite + count(survey.nans, "NaN") + count(survey.infinities, "infinite");
    }

    private static String brief(Number value) {
        return value instanceof Long ? value.toString() : String.format(Locale.ROOT, "%.5g", value.doubleValue());
    }

    private static String describe(Damage damage) {
        return describe(damage.relativeError())
                + count(damage.overflowed, "overflowed")
                + count(damage.flushed, "flushed");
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
