/** Operations that combine the elements along a dimension: reductions, rankings, running sums and products. */
package dev.mezzo.tensor.internal.ops.reduce;
