package dev.mezzo.models;

/** A hook that changes the logits before each token is chosen, as to ban tokens or to keep a text within a grammar. */
@FunctionalInterface
public interface LogitsProcessor {
    /**
     * Changes the logits in place, after the penalties and before the temperature. Negative infinity bans a token.
     *
     * @param tokens a copy of the prompt and of the tokens chosen so far
     * @param logits one for each token of the vocabulary
     */
    void process(long[] tokens, float[] logits);
}
