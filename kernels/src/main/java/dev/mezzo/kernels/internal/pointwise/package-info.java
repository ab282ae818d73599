/** Loops that compute each element from the elements at the same place. */
package dev.mezzo.kernels.internal.pointwise;
