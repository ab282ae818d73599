package dev.mezzo.text.internal.pipeline;

/**
 * An encoded text or pair, with its special tokens.
 *
 * @param sequenceIds the text that each token is of, 0 or 1, and -1 for a token of the template
 * @param truncated whether it was cut to fit
 */
@SuppressWarnings("ArrayRecordComponent") // Rows are never compared.
public record Encoding(long[] ids, long[] typeIds, int[] starts, int[] ends, int[] sequenceIds, boolean truncated) {}
