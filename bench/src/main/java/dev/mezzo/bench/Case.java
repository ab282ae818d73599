package dev.mezzo.bench;

import java.util.function.Supplier;

/**
 * One thing to time.
 *
 * @param work what one call does, in the numerator of {@code unit}
 * @param setup makes the inputs, in the current memory scope, and returns the call
 */
record Case(String name, double work, String unit, Supplier<Runnable> setup) {}
