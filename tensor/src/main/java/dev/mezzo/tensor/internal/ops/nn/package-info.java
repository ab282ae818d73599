/** The operations of neural networks: attention, convolution, pooling, norms, dropout and losses. */
package dev.mezzo.tensor.internal.ops.nn;
