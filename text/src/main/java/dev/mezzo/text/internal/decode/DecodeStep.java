package dev.mezzo.text.internal.decode;

import java.util.function.Consumer;

/**
 * One step in the decoding of one text. It takes tokens, or after a step that joins them fragments of the one long token,
 * and passes on whatever later input cannot change.
 */
@FunctionalInterface
public interface DecodeStep {
    void add(String token, Consumer<String> next);

    /** Passes on what was held back. */
    default void finish(Consumer<String> next) {}
}
