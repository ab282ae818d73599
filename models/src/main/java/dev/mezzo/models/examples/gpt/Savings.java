package dev.mezzo.models.examples.gpt;

/** Which of the three ways to save memory a training run takes. */
public record Savings(boolean narrowActivations, int optimizerBits, boolean recompute) {
    public static final Savings NONE = new Savings(false, 32, false);
}
