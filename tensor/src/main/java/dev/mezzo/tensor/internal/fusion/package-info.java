/** Pointwise results that are deferred, so that a chain of them makes one pass over memory. */
package dev.mezzo.tensor.internal.fusion;
