package dev.mezzo.tensor;

import dev.mezzo.tensor.Profiler.Allocation;
import dev.mezzo.tensor.Profiler.Entry;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Lays a profile out for people. */
final class ProfileTable {
    private static final double MIB = 1 << 20;
    private static final int ALLOCATIONS_SHOWN = 10;

    private ProfileTable() {}

    static String format(List<Entry> entries, Duration elapsed, List<Allocation> peak, int most) {
        return times(entries, Math.max(elapsed.toNanos(), 1), Math.min(most, entries.size()))
                + "\n\n"
                + memory(peak, Math.min(Math.min(most, ALLOCATIONS_SHOWN), peak.size()));
    }

    private static String times(List<Entry> entries, long elapsed, int shown) {
        List<List<String>> rows = new ArrayList<>();
        rows.add(List.of("layer", "operation", "pass", "dtype", "back end", "calls", "ms", "share", "MMAC", "MiB"));
        for (Entry entry : entries.subList(0, shown)) {
            List<String> names = List.of(
                    layer(entry.layer()),
                    entry.operation(),
                    pass(entry.backward()),
                    name(entry.dtype()),
                    name(entry.backend()));
            rows.add(row(names, List.of(entry), nanos(List.of(entry)), elapsed));
        }
        List<Entry> others = entries.subList(shown, entries.size());
        if (!others.isEmpty()) {
            rows.add(row(label("(%d others)".formatted(others.size())), others, nanos(others), elapsed));
        }
        rows.add(row(label(ProfileRecorder.BETWEEN), List.of(), elapsed - nanos(entries), elapsed));
        rows.add(row(label("total"), entries, elapsed, elapsed));
        return aligned(rows, 5);
    }

    private static List<String> label(String text) {
        return List.of("", text, "", "", "");
    }

    private static long nanos(List<Entry> entries) {
        return entries.stream().mapToLong(entry -> entry.time().toNanos()).sum();
    }

    private static List<String> row(List<String> names, List<Entry> entries, long nanos, long elapsed) {
        List<String> row = new ArrayList<>(names);
        row.add(number("%.0f", entries.stream().mapToDouble(Entry::calls).sum()));
        row.add(number("%.2f", (double) nanos / 1e6));
        row.add(number("%.1f%%", 100.0 * (double) nanos / (double) elapsed));
        row.add(number("%.1f", entries.stream().mapToDouble(Entry::multiplyAdds).sum() / 1e6));
        row.add(number("%.1f", entries.stream().mapToDouble(Entry::bytes).sum() / MIB));
        return row;
    }

    private static String memory(List<Allocation> peak, int shown) {
        double all = peak.stream().mapToDouble(Allocation::bytes).sum();
        List<List<String>> rows = new ArrayList<>();
        rows.add(List.of("layer", "allocated by", "pass", "MiB at the peak", "share"));
        for (Allocation part : peak.subList(0, shown)) {
            String pass = part.operation().equals(ProfileRecorder.OLDER) ? "-" : pass(part.backward());
            rows.add(held(layer(part.layer()), part.operation(), pass, (double) part.bytes(), all));
        }
        if (shown < peak.size()) {
            double rest =
                    peak.stream().skip(shown).mapToDouble(Allocation::bytes).sum();
            rows.add(held("", "(%d others)".formatted(peak.size() - shown), "", rest, all));
        }
        rows.add(held("", "total", "", all, all));
        return aligned(rows, 3);
    }

    private static List<String> held(String layer, String operation, String pass, double bytes, double all) {
        return List.of(
                layer, operation, pass, number("%.2f", bytes / MIB), number("%.1f%%", 100 * bytes / Math.max(all, 1)));
    }

    private static String number(String format, double value) {
        return value == 0 ? "-" : String.format(Locale.ROOT, format, value);
    }

    private static String layer(String path) {
        return path.isEmpty() ? "-" : path;
    }

    static String pass(boolean backward) {
        return backward ? "backward" : "forward";
    }

    static String name(Optional<? extends Enum<?>> constant) {
        return constant.map(value -> value.name().toLowerCase(Locale.ROOT)).orElse("-");
    }

    /** The leading columns hold words, and stand to the left. */
    private static String aligned(List<List<String>> rows, int words) {
        String line = IntStream.range(0, rows.getFirst().size())
                .mapToObj(column -> (column < words ? "%-" : "%")
                        + rows.stream()
                                .mapToInt(row -> row.get(column).length())
                                .max()
                                .orElseThrow()
                        + "s")
                .collect(Collectors.joining("  "));
        return rows.stream().map(row -> line.formatted(row.toArray())).collect(Collectors.joining("\n"));
    }
}
