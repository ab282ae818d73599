/** Builds each family's transformer and heads from its config and its stored tensors. */
package dev.mezzo.models.internal.family;
