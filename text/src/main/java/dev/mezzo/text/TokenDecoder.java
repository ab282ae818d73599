package dev.mezzo.text;

/**
 * Decodes ids one at a time, as a model generates them. The pieces that it returns, joined, equal {@link
 * Tokenizer#decode} of all the ids. A decoder serves one text and one thread.
 */
public final class TokenDecoder {
    TokenDecoder() {}

    /**
     * Takes the next id and returns the text that no later id can change, which may be empty. It never returns part of
     * a character.
     *
     * @throws IllegalStateException after {@link #finish}
     */
    public String add(long id) {
        throw new UnsupportedOperationException();
    }

    /** Ends the text and returns what was held back. Bytes that form no character become U+FFFD. */
    public String finish() {
        throw new UnsupportedOperationException();
    }
}
