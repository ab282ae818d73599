package dev.mezzo.text.internal.model;

import static dev.mezzo.text.internal.model.Vocab.ABSENT;

import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.PriorityQueue;

/** The ranked pairs of a byte-pair encoding, which it applies to a word in n log n time. */
final class Merges {
    private final Map<Long, Integer> ranks;
    private final int[] mergedByRank;

    Merges(Field field, Vocab vocabulary, String continuingPrefix) throws IOException {
        List<Field> merges = field.list();
        ranks = HashMap.newHashMap(merges.size());
        mergedByRank = new int[merges.size()];
        for (int rank = 0; rank < merges.size(); rank++) {
            Field merge = merges.get(rank);
            if (merge.isText() && merge.text().startsWith("#version")) {
                continue;
            }
            String[] halves = halves(merge);
            ranks.put(key(vocabulary.require(halves[0], merge), vocabulary.require(halves[1], merge)), rank);
            if (halves[1].length() < continuingPrefix.length()) {
                throw merge.refusal("its second token must start with " + Field.quote(continuingPrefix));
            }
            mergedByRank[rank] = vocabulary.require(halves[0] + halves[1].substring(continuingPrefix.length()), merge);
        }
    }

    private static String[] halves(Field merge) throws IOException {
        if (merge.isList()) {
            List<Field> pair = merge.list(2, 2);
            return new String[] {pair.get(0).text(), pair.get(1).text()};
        }
        String[] halves = merge.text().split(" ", 3);
        if (halves.length != 2) {
            throw merge.mismatch("two tokens with a space between them");
        }
        return halves;
    }

    /** The odd factor keeps keys distinct, and spreads pairs that {@link Long#hashCode} would fold together. */
    private static long key(int left, int right) {
        return ((long) left << 32 | right) * 0x9E3779B97F4A7C15L;
    }

    /** Merges the pair of lowest rank, the leftmost among equals, until none is left. A merged symbol takes the place of its left half, and the right half becomes absent. */
    void apply(int[] symbols) {
        new Word(symbols).merge();
    }

    /** Symbols in a doubly linked list. A merge keeps the left position and empties the right one. */
    private final class Word {
        private final int[] symbols;
        private final int[] next;
        private final int[] previous;

        /** A rank in the high half and a position in the low half. Entries go stale as their neighbours merge. */
        private final PriorityQueue<Long> candidates = new PriorityQueue<>();

        Word(int[] symbols) {
            this.symbols = symbols;
            next = new int[symbols.length];
            previous = new int[symbols.length];
            Arrays.setAll(next, i -> i + 1);
            Arrays.setAll(previous, i -> i - 1);
        }

        void merge() {
            for (int position = 0; position < symbols.length; position++) {
                offer(position);
            }
            while (!candidates.isEmpty()) {
                long candidate = candidates.remove();
                int position = (int) candidate;
                int merged = mergedByRank[(int) (candidate >> 32)];
                int rank = rankAt(position);
                if (rank != ABSENT && mergedByRank[rank] == merged) {
                    join(position, merged);
                }
            }
        }

        private void join(int position, int merged) {
            int right = next[position];
            symbols[position] = merged;
            symbols[right] = ABSENT;
            next[position] = next[right];
            if (next[right] < symbols.length) {
                previous[next[right]] = position;
            }
            offer(previous[position]);
            offer(position);
        }

        private void offer(int position) {
            int rank = rankAt(position);
            if (rank != ABSENT) {
                candidates.add((long) rank << 32 | position);
            }
        }

        /** The rank of the pair that starts at a position. */
        private int rankAt(int position) {
            if (position < 0 || symbols[position] == ABSENT || next[position] == symbols.length) {
                return ABSENT;
            }
            return ranks.getOrDefault(key(symbols[position], symbols[next[position]]), ABSENT);
        }
    }
}
