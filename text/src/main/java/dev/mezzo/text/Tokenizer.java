package dev.mezzo.text;

import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;

/**
 * Turns text into token ids and back, with the same ids as Hugging Face's {@code tokenizers} package.
 *
 * <p>A tokenizer is immutable, and many threads may use one. Half of a surrogate pair is read as U+FFFD.
 */
public final class Tokenizer {
    private Tokenizer() {}

    /**
     * Reads a {@code tokenizer.json}, or the one in a model's folder.
     *
     * @throws IOException if the file is absent or damaged, or has a part that is not supported; the message names the
     *     file and the field
     */
    public static Tokenizer from(Path fileOrFolder) throws IOException {
        throw new UnsupportedOperationException();
    }

    /** Returns the ids of a text with the special tokens that the model expects. It neither pads nor truncates. */
    public long[] encode(String text) {
        throw new UnsupportedOperationException();
    }

    /** Returns the ids of a pair of texts, such as a question and a passage, with the special tokens around them. */
    public long[] encode(String first, String second) {
        throw new UnsupportedOperationException();
    }

    /** Returns the ids of a text and adds none. A special token that the text spells out still gets its id. */
    public long[] encodeWithoutSpecialTokens(String text) {
        throw new UnsupportedOperationException();
    }

    /**
     * Encodes each text as a row of at most {@code maxLength} ids, and pads the rows on the right to the longest. A
     * text that is too long loses its end and keeps its special tokens.
     *
     * @throws IllegalArgumentException if the special tokens alone are more than {@code maxLength}
     */
    public TokenBatch encodeBatch(List<String> texts, int maxLength) {
        throw new UnsupportedOperationException();
    }

    /**
     * Encodes each pair as a row, as {@link #encodeBatch} does. In a pair that is too long, the longer text is cut first.
     *
     * @throws IllegalArgumentException if the lists differ in size, or the special tokens alone are more than {@code
     *     maxLength}
     */
    public TokenBatch encodePairs(List<String> firsts, List<String> seconds, int maxLength) {
        throw new UnsupportedOperationException();
    }

    /** Returns the text of the ids, without special tokens. An id outside the vocabulary decodes to nothing. */
    public String decode(long... ids) {
        throw new UnsupportedOperationException();
    }

    /** Returns the text of the ids, with the special tokens spelled out. */
    public String decodeWithSpecialTokens(long... ids) {
        throw new UnsupportedOperationException();
    }

    /** Returns a new decoder, which does what {@link #decode} does for ids that arrive one at a time. */
    public TokenDecoder decoder() {
        throw new UnsupportedOperationException();
    }

    /** Returns the largest id plus one, counting the added tokens. */
    public int vocabularySize() {
        throw new UnsupportedOperationException();
    }

    /** Returns the id of a token, spelled as in the vocabulary. */
    public OptionalLong id(String token) {
        throw new UnsupportedOperationException();
    }

    /** Returns the token that has an id, spelled as in the vocabulary. */
    public Optional<String> token(long id) {
        throw new UnsupportedOperationException();
    }
}
