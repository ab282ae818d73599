/** The recorded graph, and the backward pass over it. */
package dev.mezzo.tensor.internal.autograd;
