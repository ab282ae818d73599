/** The codecs of the dtypes, and {@code Operand}, through which every kernel reads and writes strided elements. */
package dev.mezzo.kernels.internal.cast;
