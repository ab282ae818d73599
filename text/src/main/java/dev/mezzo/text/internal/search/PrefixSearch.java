package dev.mezzo.text.internal.search;

import java.util.List;
import java.util.function.IntConsumer;

/** Finds which of many strings start at a place in a text. Strings that share a prefix are a range, as in a trie. */
public final class PrefixSearch {
    private final String[] strings;

    /** @param sorted distinct strings in their natural order, none of them empty */
    public PrefixSearch(List<String> sorted) {
        strings = sorted.toArray(String[]::new);
    }

    /** Passes on the index of each string that starts there, from the shortest to the longest. */
    public void find(String text, int start, IntConsumer indices) {
        int low = 0;
        int high = strings.length;
        for (int depth = 0; low < high && start + depth < text.length(); depth++) {
            char c = text.charAt(start + depth);
            low = firstWithAtLeast(c, depth, low, high);
            high = firstWithAtLeast(c + 1, depth, low, high);
            if (low < high && strings[low].length() == depth + 1) {
                indices.accept(low++);
            }
        }
    }

    /** Searches a range of strings, all longer than {@code depth}, by their char at that depth. */
    private int firstWithAtLeast(int c, int depth, int from, int to) {
        int low = from;
        int high = to;
        while (low < high) {
            int middle = (low + high) >>> 1;
            if (strings[middle].charAt(depth) < c) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        return low;
    }
}
