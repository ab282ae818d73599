/**
 * Values that every other package speaks in: {@link DType}, {@link Rounding} and {@link Shape}. {@link Memory} counts
 * and limits the off-heap memory of this JVM's tensors.
 */
package dev.mezzo.core;
