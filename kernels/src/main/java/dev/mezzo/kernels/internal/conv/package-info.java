/** Convolution, on images whose channels lie next to each other, so that a vector has a lane for each channel. */
@NullMarked
package dev.mezzo.kernels.internal.conv;

import org.jspecify.annotations.NullMarked;
