package dev.mezzo.models.internal.transformer;

import java.util.function.IntPredicate;

/**
 * The blocks of a model whose tokens see only those near them.
 *
 * @param blocks chooses them by their indices
 * @param reach the greatest distance from a token to one that it sees
 * @param rotary their angles, which may differ from those of the other blocks
 */
public record SlidingWindow(IntPredicate blocks, long reach, Rotary rotary) {}
