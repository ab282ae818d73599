/** The parts of {@code core} that only kernels and tensors use: storage, layouts, and the bits of each format. */
package dev.mezzo.core.internal;
