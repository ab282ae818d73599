package dev.mezzo.tensor.spi;

import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/** Tells in one short line how the names and shapes of a given state differ from those that are wanted. */
public final class Mismatches {
    private static final int MOST_LISTED = 5;
    private static final int SHOWN_OF_MANY = 3;
    private static final int SAMPLES = 8;

    /** The given names start with one text where the wanted ones start with another. Either may be empty. */
    private record Prefixes(String given, String wanted) {
        long matches(List<String> extra, Set<String> missing) {
            return extra.stream()
                    .filter(name -> name.startsWith(given) && missing.contains(wanted + name.substring(given.length())))
                    .count();
        }

        String advice() {
            if (given.isEmpty()) {
                return "adding the prefix '%s' to the given names".formatted(wanted);
            }
            return wanted.isEmpty()
                    ? "removing the prefix '%s' from the given names".formatted(given)
                    : "replacing the prefix '%s' of the given names with '%s'".formatted(given, wanted);
        }
    }

    private Mismatches() {}

    /** Lists a few of each kind, and counts many. Each of {@code misshapen} is a phrase that starts with a name. */
    public static String describe(List<String> missing, List<String> extra, List<String> misshapen) {
        List<String> parts = new ArrayList<>();
        parts.addAll(list(missing, "missing ", "missing"));
        parts.addAll(list(extra, "extra ", "extra"));
        parts.addAll(list(misshapen, "", "misshapen"));
        if (Math.min(missing.size(), extra.size()) > MOST_LISTED) {
            likelyPrefix(missing, extra).ifPresent(parts::add);
        }
        return String.join("; ", parts);
    }

    private static List<String> list(List<String> items, String label, String kind) {
        if (items.size() <= MOST_LISTED) {
            return items.stream().map(label::concat).toList();
        }
        String first = String.join(label.isEmpty() ? " and " : ", ", items.subList(0, SHOWN_OF_MANY));
        return List.of(items.size() + " " + kind + ", such as " + first);
    }

    /** Pairs a few missing names each with the extra one that ends most like it, and tries their prefixes on all. */
    private static Optional<String> likelyPrefix(List<String> missing, List<String> extra) {
        Set<String> wanted = new HashSet<>(missing);
        Prefixes best = null;
        // A prefix that explains less than half is a coincidence.
        long most = Math.min(missing.size(), extra.size()) / 2L - 1;
        for (int i = 0; i < SAMPLES; i++) {
            String name = missing.get(i * missing.size() / SAMPLES);
            String twin = Collections.max(extra, Comparator.comparingInt(other -> sharedEnd(name, other)));
            int shared = sharedEnd(name, twin);
            Prefixes guess =
                    new Prefixes(twin.substring(0, twin.length() - shared), name.substring(0, name.length() - shared));
            long matches = guess.matches(extra, wanted);
            if (matches > most) {
                best = guess;
                most = matches;
            }
        }
        return best == null ? Optional.empty() : Optional.of(best.advice() + " would match " + most);
    }

    /** Returns the length of the whole dotted parts with which both names end. */
    private static int sharedEnd(String first, String second) {
        String a = "." + first;
        String b = "." + second;
        int shared = 0;
        for (int back = 1;
                back <= Math.min(a.length(), b.length()) && a.charAt(a.length() - back) == b.charAt(b.length() - back);
                back++) {
            if (a.charAt(a.length() - back) == '.') {
                shared = back - 1;
            }
        }
        return shared;
    }
}
