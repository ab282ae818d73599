package dev.mezzo.text;

import dev.mezzo.text.internal.pipeline.Encoding;
import dev.mezzo.text.internal.pipeline.Padding;
import java.util.Arrays;
import java.util.List;
import java.util.function.Function;

/**
 * Encoded texts as the rows of a matrix, padded to the longest on the side that the tokenizer's folder states. Each
 * array is a new copy that holds {@link #size} rows of {@link #length()} elements, one row after another.
 */
public final class TokenBatch {
    private static final int MAX_ELEMENTS = Integer.MAX_VALUE - 8;

    private final List<Encoding> rows;
    private final Padding padding;
    private final int length;

    TokenBatch(List<Encoding> rows, Padding padding) {
        this.rows = rows;
        this.padding = padding;
        this.length = rows.stream().mapToInt(row -> row.ids().length).max().orElse(0);
        if ((long) rows.size() * length > MAX_ELEMENTS) {
            throw new IllegalArgumentException(
                    "a batch of %d rows of %d tokens does not fit in an array; pass fewer texts or a smaller maxLength"
                            .formatted(rows.size(), length));
        }
    }

    /** Returns the number of rows. */
    public int size() {
        return rows.size();
    }

    /** Returns the length of every row with its padding. */
    public int length() {
        return length;
    }

    /** Returns the length of one row without its padding. */
    public int length(int row) {
        if (row < 0 || row >= size()) {
            throw new IndexOutOfBoundsException("length: there is no row %d in a batch of %d".formatted(row, size()));
        }
        return rows.get(row).ids().length;
    }

    /** Returns the token ids. */
    public long[] ids() {
        return padded(Encoding::ids, padding.id());
    }

    /** Returns the type ids, by which a model such as BERT tells the two texts of a pair apart. They are all 0 for a model that takes none. */
    public long[] typeIds() {
        return padded(Encoding::typeIds, 0);
    }

    /**
     * Returns the index in its text at which each token starts, as {@link String#substring} takes it. It is 0 for padding
     * and for the special tokens around a text. Tokens that share a character each stand for all of it.
     */
    public int[] startOffsets() {
        return paddedInts(Encoding::starts, 0);
    }

    /** Returns the index in its text just after each token, and 0 for padding and for the special tokens around a text. */
    public int[] endOffsets() {
        return paddedInts(Encoding::ends, 0);
    }

    /** Returns which text each token is of: 0, or 1 for the second of a pair. It is -1 for padding and for the special tokens around a text. */
    public int[] sequenceIds() {
        return paddedInts(Encoding::sequenceIds, -1);
    }

    /** Returns the attention mask, which is true for a token and false for padding. */
    public boolean[] mask() {
        boolean[] mask = new boolean[size() * length];
        for (int row = 0; row < size(); row++) {
            Arrays.fill(mask, start(row), start(row) + length(row), true);
        }
        return mask;
    }

    /** Returns how many rows were cut to fit. */
    public int truncated() {
        return (int) rows.stream().filter(Encoding::truncated).count();
    }

    private int start(int row) {
        return row * length + (padding.left() ? length - length(row) : 0);
    }

    private long[] padded(Function<Encoding, long[]> field, long filler) {
        long[] matrix = new long[size() * length];
        Arrays.fill(matrix, filler);
        for (int row = 0; row < size(); row++) {
            System.arraycopy(field.apply(rows.get(row)), 0, matrix, start(row), length(row));
        }
        return matrix;
    }

    private int[] paddedInts(Function<Encoding, int[]> field, int filler) {
        int[] matrix = new int[size() * length];
        Arrays.fill(matrix, filler);
        for (int row = 0; row < size(); row++) {
            System.arraycopy(field.apply(rows.get(row)), 0, matrix, start(row), length(row));
        }
        return matrix;
    }
}
