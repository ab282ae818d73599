package dev.mezzo.cli.input;

import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The columns that a command needs of a table, under the names that its flags give, or else under usual ones.
 *
 * @param needsLabels false for a command that reads texts alone
 */
record ColumnNames(@Nullable String text, @Nullable String label, boolean needsLabels) {
    private static final List<String> TEXTS =
            List.of("text", "sentence", "review", "message", "content", "question", "utterance", "tweet", "comment");
    private static final List<String> LABELS =
            List.of("label", "labels", "category", "class", "intent", "sentiment", "target");

    /** Columns that, together, show that a row's label belongs to two texts, or that it has no label. */
    private static final List<List<String>> PAIRS = Stream.of(
                    "text text_pair",
                    "text1 text2",
                    "text_1 text_2",
                    "text_a text_b",
                    "sentence1 sentence2",
                    "sentence_1 sentence_2",
                    "sentence_a sentence_b",
                    "question1 question2",
                    "question sentence",
                    "question passage",
                    "question context",
                    "premise hypothesis",
                    "anchor positive",
                    "query positive",
                    "query passage",
                    "query document",
                    "prompt completion",
                    "prompt response",
                    "instruction output",
                    "chosen rejected")
            .map(pair -> List.of(pair.split(" ")))
            .toList();

    /** Returns the index of the column of texts, or -1. */
    int textIn(List<String> header) {
        return find(header, text, TEXTS);
    }

    int labelIn(List<String> header) {
        return find(header, label, LABELS);
    }

    /** Tells whether a row can only be the header: it has the names of the flags, or else two usual ones. */
    boolean areAllIn(List<String> row) {
        if (text != null || label != null) {
            return (text == null || textIn(row) >= 0) && (label == null || labelIn(row) >= 0);
        }
        return textIn(row) >= 0 && labelIn(row) >= 0;
    }

    /** Tells whether a cell names a column of texts by a word that could just as well be one of the texts. */
    static boolean isEverydayWord(String cell) {
        return TEXTS.indexOf(key(cell)) > 0;
    }

    /** A user who names the column of texts has chosen one of the pair. */
    Optional<List<String>> pairIn(List<String> header) {
        List<String> keys = header.stream().map(ColumnNames::key).toList();
        return PAIRS.stream()
                .filter(pair -> text == null && keys.containsAll(pair))
                .findFirst();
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
