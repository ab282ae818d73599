/** The fused kernels of neural networks: attention, recurrent cells, pooling, norms, losses and optimizer steps. */
package dev.mezzo.kernels.internal.nn;
