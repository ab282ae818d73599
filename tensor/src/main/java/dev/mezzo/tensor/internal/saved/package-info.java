/** The ways to hold the values that operations save for the backward pass. */
package dev.mezzo.tensor.internal.saved;
