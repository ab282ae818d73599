package dev.mezzo.cli.input;

import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The columns that a command needs of a table, under the names that its flags give, or else under usual ones.
 *
 * @param pair the column of second texts
 */
record ColumnNames(
        @Nullable String text,
        @Nullable String pair,
        @Nullable String label,
        Need need) {
    /** What a command can read in each row. */
    enum Need {
        TEXTS,
        TEXTS_OR_PAIRS,
        /** A labelled text, a labelled pair, a pair that matches, or a prompt with its reply. */
        EXAMPLES
    }

    private static final List<String> TEXTS =
            List.of("text", "sentence", "review", "message", "content", "question", "utterance", "tweet", "comment");
    private static final List<String> LABELS =
            List.of("label", "labels", "category", "class", "intent", "sentiment", "target");

    boolean needsLabels() {
        return need == Need.EXAMPLES;
    }

    boolean hasFlags() {
        return text != null || pair != null || label != null;
    }

    /** Returns the first name that a flag gives and a row lacks. */
    Optional<String> missingIn(List<String> row) {
        return Stream.of(text, pair, label)
                .filter(Objects::nonNull)
                .filter(name -> indexOf(name, row) < 0)
                .findFirst();
    }

    static int indexOf(String name, List<String> header) {
        return find(header, name, List.of());
    }

    /** Returns the index of the column of texts, or -1. */
    int textIn(List<String> header) {
        return find(header, text, TEXTS);
    }

    int labelIn(List<String> header) {
        return find(header, label, LABELS);
    }

    /** Tells whether a row can only be the header: it has the names of the flags, or else two usual ones. */
    boolean areAllIn(List<String> row) {
        return hasFlags()
                ? missingIn(row).isEmpty()
                : areUsual(row)
                        || (need != Need.TEXTS && PairNames.in(row).findAny().isPresent());
    }

    /** Tells whether a row has the usual names of both texts and labels. */
    static boolean areUsual(List<String> row) {
        return find(row, null, TEXTS) >= 0 && find(row, null, LABELS) >= 0;
    }

    static boolean hasUsualText(List<String> row) {
        return find(row, null, TEXTS) >= 0;
    }

    /** Tells whether a cell names a column of texts by a word that could just as well be one of the texts. */
    static boolean isEverydayWord(String cell) {
        return TEXTS.indexOf(key(cell)) > 0;
    }

    /** A user who names only the column of texts has chosen one of the pair, and one who takes a column for labels has made it no text. */
    Optional<PairNames> pairIn(List<String> header) {
        if (pair == null) {
            return PairNames.in(header)
                    .filter(usual -> text == null
                            && (label == null
                                    || !List.of(usual.first(), usual.second()).contains(key(label))))
                    .findFirst();
        }
        List<String> others = header.stream()
                .filter(name -> !name.isEmpty()
                        && !key(name).equals(key(pair))
                        && (label == null || !key(name).equals(key(label))))
                .toList();
        return Optional.ofNullable(text)
                .or(() -> PairNames.in(header)
                        .filter(usual -> usual.second().equals(key(pair)))
                        .map(PairNames::first)
                        .findFirst())
                .or(() -> others.size() == 1 || textIn(others) >= 0
                        ? Optional.of(others.get(Math.max(textIn(others), 0)))
                        : Optional.empty())
                .map(first -> new PairNames(first, pair, PairNames.Kind.ANY));
    }

    private static int find(List<String> header, @Nullable String given, List<String> usual) {
        if (given != null && header.contains(given)) {
            return header.indexOf(given);
        }
        List<String> keys = header.stream().map(ColumnNames::key).toList();
        return (given == null ? usual.stream() : Stream.of(key(given)))
                .mapToInt(keys::indexOf)
                .filter(index -> index >= 0)
                .findFirst()
                .orElse(-1);
    }

    static String key(String name) {
        return Table.trimmed(name.replace("\"", "")).toLowerCase(Locale.ROOT);
    }
}
