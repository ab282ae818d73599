/** Operations that compute each element from the elements at the same place. */
package dev.mezzo.tensor.internal.ops.pointwise;
