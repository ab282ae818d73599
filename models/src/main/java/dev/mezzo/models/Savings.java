package dev.mezzo.models;

import java.util.Map;

/**
 * Which of the three ways to save memory a training run takes.
 *
 * @param narrowActivations whether values are held in 8 bits for the backward pass
 * @param optimizerBits 8 or 32, for AdamW's averages
 * @param recompute whether each block runs again in the backward pass, in place of holding its values
 */
public record Savings(boolean narrowActivations, int optimizerBits, boolean recompute) {
    /** Saves no memory. */
    public static final Savings NONE = new Savings(false, 32, false);

    /** Refuses any other number of bits. */
    public Savings {
        if (optimizerBits != 8 && optimizerBits != 32) {
            throw new IllegalArgumentException(
                    "the optimizer's state cannot have %d bits; use 8 or 32".formatted(optimizerBits));
        }
    }

    /** Returns the two choices that change a run's results, under the names of their flags, for a checkpoint's metadata. */
    public Map<String, String> settings() {
        return Map.of(
                "activations", narrowActivations ? "e4m3" : "exact", "optimizer-bits", Integer.toString(optimizerBits));
    }
}
