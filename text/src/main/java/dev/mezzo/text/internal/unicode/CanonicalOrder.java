package dev.mezzo.text.internal.unicode;

import java.text.Normalizer;
import java.text.Normalizer.Form;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.IntStream;

/** Sorts marks by combining class. The JDK hides the classes, so their order is learned from how it sorts pairs. */
final class CanonicalOrder {
    private static final int LOWEST_MARK = 0x334;
    private static final int HIGHEST_MARK = 0x345;

    /** For each mark whose class is not zero, a number that orders as the class does. */
    private static final Map<Integer, Integer> RANKS = ranks();

    private CanonicalOrder() {}

    /** Returns the text in NFD or NFKD, in n log n time. */
    static String decompose(String text, Form form) {
        StringBuilder result = new StringBuilder(text.length());
        Map<Integer, StringBuilder> marksByRank = new TreeMap<>();
        text.codePoints()
                .flatMap(c -> Normalizer.normalize(Character.toString(c), form).codePoints())
                .forEachOrdered(c -> {
                    Integer rank = RANKS.get(c);
                    if (rank == null) {
                        marksByRank.values().forEach(result::append);
                        marksByRank.clear();
                        result.appendCodePoint(c);
                    } else {
                        marksByRank
                                .computeIfAbsent(rank, _ -> new StringBuilder())
                                .appendCodePoint(c);
                    }
                });
        marksByRank.values().forEach(result::append);
        return result.toString();
    }

    private static Map<Integer, Integer> ranks() {
        List<Integer> marks = IntStream.rangeClosed(0, Character.MAX_CODE_POINT)
                .filter(c -> Characters.isMark(c) && Normalizer.isNormalized(Character.toString(c), Form.NFD))
                .filter(c -> swaps(c, LOWEST_MARK) || swaps(HIGHEST_MARK, c))
                .boxed()
                .sorted((a, b) -> Boolean.compare(swaps(a, b), swaps(b, a)))
                .toList();
        Map<Integer, Integer> ranks = new HashMap<>();
        int rank = 0;
        int previous = LOWEST_MARK;
        for (int mark : marks) {
            rank += swaps(mark, previous) ? 1 : 0;
            ranks.put(mark, rank);
            previous = mark;
        }
        return ranks;
    }

    private static boolean swaps(int first, int second) {
        return !Normalizer.isNormalized(Character.toString(first) + Character.toString(second), Form.NFD);
    }
}
