/** Loops along a dimension: sums and other folds, running sums, rankings, gathers and scatters. */
package dev.mezzo.kernels.internal.reduce;
