package dev.mezzo.models.examples.gpt;

import dev.mezzo.tensor.Tensor;
import java.nio.IntBuffer;
import java.util.Arrays;
import java.util.BitSet;

/** The distinct characters of a text, in Unicode order. A token is a character's place among them. */
public final class Vocabulary {
    private final int[] codePoints;

    public Vocabulary(String text) {
        BitSet seen = new BitSet();
        text.codePoints().forEach(seen::set);
        codePoints = seen.stream().toArray();
    }

    public int size() {
        return codePoints.length;
    }

    /** Returns the characters in order. They make the same vocabulary again. */
    public String characters() {
        return new String(codePoints, 0, codePoints.length);
    }

    public Tensor encode(String text) {
        // A stream of unknown length would gather a long text's tokens twice over.
        IntBuffer tokens = IntBuffer.allocate(text.codePointCount(0, text.length()));
        text.codePoints().map(this::token).forEach(tokens::put);
        return Tensor.of(tokens.array());
    }

    private int token(int codePoint) {
        int token = Arrays.binarySearch(codePoints, codePoint);
        if (token < 0) {
            throw new IllegalArgumentException("the model has never seen the character U+%04X (%s); leave it out"
                    .formatted(codePoint, Character.getName(codePoint)));
        }
        return token;
    }

    public String decode(Tensor tokens) {
        int[] characters = Arrays.stream(tokens.toIntArray())
                .map(token -> codePoints[token])
                .toArray();
        return new String(characters, 0, characters.length);
    }
}
