package dev.mezzo.text.internal.pipeline;

/**
 * A token that is found in a text before the model sees it.
 *
 * @param spelling what to look for: the content, normalized if the token is
 */
record AddedToken(int id, String spelling, boolean singleWord, boolean stripsLeft, boolean stripsRight) {}
