/** The fused kernels of neural networks: attention, convolution, pooling, norms, losses and optimizer steps. */
package dev.mezzo.kernels.internal.nn;
