package dev.mezzo.text;

import dev.mezzo.text.internal.pipeline.Padding;
import dev.mezzo.text.internal.pipeline.Row;
import java.util.Arrays;
import java.util.List;
import java.util.function.Function;

/**
 * Encoded texts as the rows of a matrix, padded on the right to the longest. Each array is a new copy that holds {@link
 * #size} rows of {@link #length()} elements, one row after another.
 */
public final class TokenBatch {
    private static final int MAX_ELEMENTS = Integer.MAX_VALUE - 8;

    private final List<Row> rows;
    private final Padding padding;
    private final int length;

    TokenBatch(List<Row> rows, Padding padding) {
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
        return padded(Row::ids, padding.id());
    }

    /** Returns the type ids, by which a model such as BERT tells the two texts of a pair apart. */
    public long[] typeIds() {
        return padded(Row::typeIds, padding.typeId());
    }

    /** Returns the attention mask, which is true for a token and false for padding. */
    public boolean[] mask() {
        boolean[] mask = new boolean[size() * length];
        for (int row = 0; row < size(); row++) {
            Arrays.fill(mask, row * length, row * length + length(row), true);
        }
        return mask;
    }

    /** Returns how many rows were cut to fit. */
    public int truncated() {
        return (int) rows.stream().filter(Row::truncated).count();
    }

    private long[] padded(Function<Row, long[]> field, long filler) {
        long[] matrix = new long[size() * length];
        Arrays.fill(matrix, filler);
        for (int row = 0; row < size(); row++) {
            System.arraycopy(field.apply(rows.get(row)), 0, matrix, row * length, length(row));
        }
        return matrix;
    }
}
