package dev.mezzo.text.internal.model;

import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * The tokens of recent short words, in a table of fixed size where a word evicts the one in its slot. Entries are immutable,
 * so threads share the table without locks: a race costs only a miss.
 */
final class WordCache {
    private static final int SLOTS = 1 << 14;
    private static final int MAX_WORD_LENGTH = 32;

    @SuppressWarnings("ArrayRecordComponent") // Entries are never compared.
    private record Entry(String word, int[] ids) {}

    private final @Nullable Entry[] entries = new Entry[SLOTS];

    /** The caller must not change the result. */
    int[] get(String word, Function<String, int[]> encoder) {
        if (word.length() > MAX_WORD_LENGTH) {
            return encoder.apply(word);
        }
        int slot = word.hashCode() & (SLOTS - 1);
        Entry entry = entries[slot];
        if (entry == null || !entry.word().equals(word)) {
            entry = new Entry(word, encoder.apply(word));
            entries[slot] = entry;
        }
        return entry.ids();
    }
}
