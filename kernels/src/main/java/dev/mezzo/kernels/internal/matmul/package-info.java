/** Matrix products, and the choice of the back end that computes them. */
package dev.mezzo.kernels.internal.matmul;
