package dev.mezzo.tensor;

/** How a loss combines the losses of its elements. */
public enum Reduction {
    /** Their mean. */
    MEAN,
    /** Their sum. */
    SUM,
    /** Not at all: the result has one loss per element. */
    NONE
}
