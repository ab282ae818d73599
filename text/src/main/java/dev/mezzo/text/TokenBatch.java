package dev.mezzo.text;

/**
 * Encoded texts as the rows of a matrix, padded on the right to the longest. Each array is a new copy that holds {@link
 * #size} rows of {@link #length()} elements, one row after another.
 */
public final class TokenBatch {
    TokenBatch() {}

    /** Returns the number of rows. */
    public int size() {
        throw new UnsupportedOperationException();
    }

    /** Returns the length of every row with its padding. */
    public int length() {
        throw new UnsupportedOperationException();
    }

    /** Returns the length of one row without its padding. */
    public int length(int row) {
        throw new UnsupportedOperationException();
    }

    /** Returns the token ids. */
    public long[] ids() {
        throw new UnsupportedOperationException();
    }

    /** Returns the type ids, by which a model such as BERT tells the two texts of a pair apart. */
    public long[] typeIds() {
        throw new UnsupportedOperationException();
    }

    /** Returns the attention mask, which is true for a token and false for padding. */
    public boolean[] mask() {
        throw new UnsupportedOperationException();
    }

    /** Returns how many rows were cut to fit. */
    public int truncated() {
        throw new UnsupportedOperationException();
    }
}
