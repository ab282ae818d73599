package dev.mezzo.amp;

import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toList;

import dev.mezzo.amp.Trace.Checks;
import dev.mezzo.amp.Trace.Entry;
import dev.mezzo.core.DType;
import dev.mezzo.tensor.spi.OperationInfo;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.ToDoubleFunction;
import java.util.function.ToLongFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Lays a trace out as text, with the calls and gradients of one operation in one layer on one row. */
final class TraceTable {
    private static final List<String> HEADINGS = List.of("layer", "operation", "rule", "in (given>read)", "out");
    private static final List<String> CHECK_HEADINGS =
            List.of("largest", "overflow", "flushed", "error", "grad largest", "overflow", "flushed", "error");
    private static final List<String> LAYER_HEADINGS = List.of("layer", "calls", "out");
    private static final int ROWS_ON_A_SCREEN = 48;

    private TraceTable() {}

    static String format(List<Entry> entries, boolean checked) {
        List<List<String>> rows = new ArrayList<>();
        rows.add(Stream.concat(HEADINGS.stream(), checked ? CHECK_HEADINGS.stream() : Stream.empty())
                .toList());
        entries.stream()
                .filter(TraceTable::isShown)
                .collect(groupingBy(entry -> List.of(entry.layer(), entry.operation()), LinkedHashMap::new, toList()))
                .values()
                .forEach(group -> rows.add(row(group, checked)));
        return aligned(rows, HEADINGS.size());
    }

    static String byLayer(List<Entry> entries, boolean checked, int depth) {
        List<String> headings = new ArrayList<>(LAYER_HEADINGS);
        if (checked) {
            headings.add("worst");
            headings.addAll(CHECK_HEADINGS);
        }
        List<List<String>> rows = new ArrayList<>(List.of(headings));
        layers(entries, depth).forEach((layer, group) -> {
            List<Entry> forward =
                    group.stream().filter(entry -> !entry.backward()).toList();
            List<String> row = new ArrayList<>(List.of(
                    layer.isEmpty() ? "-" : layer,
                    Integer.toString(forward.size()),
                    distinct(forward.stream()
                            .flatMap(entry -> entry.results().stream())
                            .filter(DType::isFloating)
                            .map(TraceTable::name)
                            .sorted())));
            if (checked) {
                row.add(worst(forward, layer));
                row.addAll(numbers(forward));
                row.addAll(numbers(group.stream().filter(Entry::backward).toList()));
            }
            rows.add(row);
        });
        return aligned(rows, LAYER_HEADINGS.size() + 1);
    }

    /** A model with more blocks than a screen has rows still gets a row for each, since no fewer would tell anything. */
    static int depthThatFits(List<Entry> entries) {
        int deepest = entries.stream()
                .mapToInt(entry -> entry.layer().split("\\.", -1).length)
                .max()
                .orElse(1);
        int depth = 1;
        while (depth < deepest
                && (layers(entries, depth + 1).size() <= ROWS_ON_A_SCREEN
                        || layers(entries, depth).size() < 8)) {
            depth++;
        }
        return depth;
    }

    private static Map<String, List<Entry>> layers(List<Entry> entries, int depth) {
        return entries.stream()
                .filter(TraceTable::isShown)
                .collect(groupingBy(
                        entry -> Stream.of(entry.layer().split("\\.", -1))
                                .limit(depth)
                                .collect(joining(".")),
                        LinkedHashMap::new,
                        toList()));
    }

    /** Names the operation with the largest error, after the child layer that ran it. */
    private static String worst(List<Entry> entries, String layer) {
        ToDoubleFunction<Entry> error =
                entry -> entry.checks().map(Checks::relativeError).orElse(0.0);
        return entries.stream()
                .filter(entry -> error.applyAsDouble(entry) > 0)
                .max(Comparator.comparingDouble(error))
                .map(entry -> (entry.layer().substring(layer.length()).replaceFirst("^\\.", "") + " "
                                + entry.operation())
                        .strip())
                .orElse("-");
    }

    /** The first so many columns are words, and the rest are numbers. */
    private static String aligned(List<List<String>> rows, int words) {
        int[] widths = IntStream.range(0, rows.getFirst().size())
                .map(i ->
                        rows.stream().mapToInt(row -> row.get(i).length()).max().orElseThrow())
                .toArray();
        return rows.stream()
                .map(row -> IntStream.range(0, widths.length)
                        .mapToObj(i -> ("%" + (i < words ? "-" : "") + widths[i] + "s").formatted(row.get(i)))
                        .collect(joining("  "))
                        .stripTrailing())
                .collect(joining("\n"));
    }

    private static boolean isShown(Entry entry) {
        return ((TraceEntry) entry).info().kind() != OperationInfo.Kind.VIEW
                && Stream.concat(entry.inputs().stream(), entry.results().stream())
                        .anyMatch(DType::isFloating);
    }

    private static List<String> row(List<Entry> group, boolean checked) {
        List<Entry> forward = group.stream().filter(entry -> !entry.backward()).toList();
        Entry first = group.getFirst();
        List<String> row = new ArrayList<>(List.of(
                first.layer().isEmpty() ? "-" : first.layer(),
                first.operation() + (forward.size() > 1 ? " x" + forward.size() : ""),
                distinct(
                        forward.stream().flatMap(entry -> entry.rule().stream()).map(Rule::name)),
                distinct(forward.stream().flatMap(TraceTable::reads)),
                distinct(forward.stream()
                        .flatMap(entry -> entry.results().stream())
                        .map(TraceTable::name))));
        if (checked) {
            row.addAll(numbers(forward));
            row.addAll(numbers(group.stream().filter(Entry::backward).toList()));
        }
        return row;
    }

    private static Stream<String> reads(Entry entry) {
        return IntStream.range(0, entry.inputs().size()).mapToObj(i -> {
            DType given = entry.inputs().get(i);
            DType read = entry.readAs().get(i);
            return given == read ? name(given) : name(given) + ">" + name(read);
        });
    }

    private static String distinct(Stream<String> words) {
        String joined = words.distinct().collect(joining(" "));
        return joined.isEmpty() ? "-" : joined;
    }

    private static List<String> numbers(List<Entry> entries) {
        List<Checks> checks = entries.stream()
                .flatMap(entry -> entry.checks().stream())
                .filter(check -> check.values() > 0)
                .toList();
        if (checks.isEmpty()) {
            return List.of("-", "-", "-", "-");
        }
        double largest = checks.stream().mapToDouble(Checks::largest).max().orElseThrow();
        double error = checks.stream().mapToDouble(Checks::relativeError).max().orElseThrow();
        boolean finite = checks.stream().allMatch(check -> check.nonFinite() == 0);
        return List.of(
                String.format(Locale.ROOT, "%s%.3g", finite ? "" : "! ", largest),
                share(checks, Checks::overflowed),
                share(checks, Checks::flushed),
                error == 0 ? "0" : String.format(Locale.ROOT, "%.1e", error));
    }

    private static String share(List<Checks> checks, ToLongFunction<Checks> count) {
        double percent = 100.0
                * checks.stream().mapToLong(count).sum()
                / checks.stream().mapToLong(Checks::values).sum();
        return percent == 0 ? "0" : percent < 0.1 ? "<0.1%" : String.format(Locale.ROOT, "%.1f%%", percent);
    }

    static String name(DType dtype) {
        return dtype.name().toLowerCase(Locale.ROOT);
    }
}
