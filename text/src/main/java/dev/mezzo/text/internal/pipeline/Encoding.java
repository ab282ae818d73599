package dev.mezzo.text.internal.pipeline;

/**
 * An encoded text or pair, with its special tokens.
 *
 * @param truncated whether it was cut to fit
 */
@SuppressWarnings("ArrayRecordComponent") // Rows are never compared.
public record Encoding(long[] ids, long[] typeIds, boolean truncated) {}
