/** Operations that make, view, cast, copy or look up elements, with no arithmetic on them. */
package dev.mezzo.tensor.internal.ops.layout;
