package dev.mezzo.cli;

import com.fasterxml.jackson.core.json.JsonWriteFeature;
import com.fasterxml.jackson.databind.json.JsonMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.mezzo.cli.Survey.Damage;
import dev.mezzo.cli.Survey.Range;
import dev.mezzo.io.TensorFile;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.OptionalDouble;
import java.util.concurrent.Callable;
import java.util.stream.IntStream;
import me.tongfei.progressbar.ProgressBar;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

@Command(name = "inspect", description = "Lists a checkpoint's tensors, and what f16, bf16 and fp8 would do to each.")
final class InspectCommand implements Callable<Integer> {
    /** A longer cell pushes its own row aside, and widens no other. */
    private static final int MAX_COLUMN = 100;

    @Spec
    CommandSpec spec;

    @Parameters(paramLabel = "FILE", description = "A safetensors, npy or npz file.")
    Path path;

    @Option(names = "--json", description = "Prints JSON, for scripts.")
    boolean json;

    @Override
    public Integer call() throws IOException {
        try (TensorFile file = TensorFile.open(path)) {
            long total = file.names().stream()
                    .mapToLong(name -> file.shape(name).numel())
                    .sum();
            Map<String, Survey> surveys = survey(file, total);
            PrintWriter out = spec.commandLine().getOut();
            if (json) {
                out.println(json(file, surveys));
            } else {
                printReport(file, surveys, total, out);
            }
            out.flush();
        }
        return 0;
    }

    private static Map<String, Survey> survey(TensorFile file, long total) throws IOException {
        Map<String, Survey> surveys = new LinkedHashMap<>();
        Survey.Scratch scratch = new Survey.Scratch();
        try (ProgressBar bar = Progress.bar("inspect", total)) {
            for (String name : file.names()) {
                Survey survey = new Survey(file.dtype(name));
                file.stream(name).forEach((piece, _) -> {
                    survey.add(piece, scratch);
                    bar.stepBy(piece.numel());
                });
                surveys.put(name, survey);
            }
        }
        return surveys;
    }

    private static String json(TensorFile file, Map<String, Survey> surveys) throws IOException {
        JsonMapper mapper =
                JsonMapper.builder().enable(JsonWriteFeature.ESCAPE_NON_ASCII).build();
        ObjectNode root = mapper.createObjectNode().putPOJO("metadata", file.metadata());
        ArrayNode tensors = root.putArray("tensors");
        surveys.forEach((name, survey) -> {
            ObjectNode casts = tensors.addObject()
                    .put("name", name)
                    .put("dtype", TensorNames.of(file.dtype(name)))
                    .putPOJO("shape", file.shape(name).toArray())
                    .putPOJO("min", survey.range().map(Range::min).orElse(null))
                    .putPOJO("max", survey.range().map(Range::max).orElse(null))
                    .put("nan", survey.nans)
                    .put("infinite", survey.infinities)
                    .putObject("casts");
            for (Damage damage : survey.damages) {
                ObjectNode cast = casts.putObject(TensorNames.of(damage.format))
                        .put("overflowed", damage.overflowed)
                        .put("flushed", damage.flushed)
                        .putNull("relative_error");
                damage.relativeError().ifPresent(error -> cast.put("relative_error", error));
            }
        });
        return mapper.writerWithDefaultPrettyPrinter().writeValueAsString(root);
    }

    private static void printReport(TensorFile file, Map<String, Survey> surveys, long total, PrintWriter out) {
        List<String> heading = new ArrayList<>(List.of("tensor", "dtype", "shape", "range"));
        Survey.FORMATS.forEach(format -> heading.add(TensorNames.of(format)));
        List<List<String>> rows = new ArrayList<>(List.of(heading));
        surveys.forEach((name, survey) -> {
            List<String> row = new ArrayList<>(List.of(
                    TensorNames.printable(name),
                    TensorNames.of(file.dtype(name)),
                    file.shape(name).toString(),
                    describeRange(survey)));
            survey.damages.forEach(damage -> row.add(describe(damage)));
            rows.add(row);
        });
        printTable(rows, out);
        out.printf(Locale.ROOT, "%nTensors: %,d. Values: %,d.%n", surveys.size(), total);
        out.println("Under each format: the relative error, and how many values overflow or are flushed to zero.");
        file.metadata().forEach((key, value) -> out.println(TensorNames.printable("metadata " + key + ": " + value)));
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
        OptionalDouble error = damage.relativeError();
        String size = error.isEmpty()
                ? "-"
                : error.getAsDouble() == 0 ? "0" : String.format(Locale.ROOT, "%.1e", error.getAsDouble());
        return size + count(damage.overflowed, "overflowed") + count(damage.flushed, "flushed");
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
