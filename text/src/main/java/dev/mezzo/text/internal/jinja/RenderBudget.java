package dev.mezzo.text.internal.jinja;

/** Bounds the time, the memory and the stack of one rendering. A unit is the work of copying one character. */
final class RenderBudget {
    /** The cost of one operation, or of one element of a list. */
    static final int STEP = 10;

    private static final int MAX_DEPTH = 300;

    private final long maxLength;
    private long unitsLeft;
    private int depth;

    /** @param inputSize the characters of the variables, with some more for each value */
    RenderBudget(long inputSize) {
        unitsLeft = 10_000_000 + 100 * inputSize;
        maxLength = Math.min(1_000_000 + 8 * inputSize, 1 << 28);
    }

    void spend(long units) {
        unitsLeft -= units;
        if (unitsLeft < 0) {
            throw new TemplateException("it takes too many steps");
        }
    }

    /** Pays for a search that may compare each character of a text with each of a pattern. */
    void spendOnSearch(String text, String pattern) {
        spend(text.length() * (1L + pattern.length() / 32));
    }

    void requireLength(long length) {
        if (length > maxLength) {
            throw new TemplateException("it makes a text of more than " + maxLength + " characters");
        }
    }

    /** A failure ends the rendering, so it need not {@link #leave}. */
    void enter() {
        spend(STEP);
        if (++depth > MAX_DEPTH) {
            throw new TemplateException("it nests more than " + MAX_DEPTH + " deep");
        }
    }

    void leave() {
        depth--;
    }
}
