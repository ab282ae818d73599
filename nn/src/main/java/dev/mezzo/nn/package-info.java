/**
 * The parts of a training loop: models made of {@link Layer}s, an {@link Optimizer} with its {@link Schedule}, and
 * {@link Batches}. Losses are methods of {@link dev.mezzo.tensor.Tensor}.
 *
 * <p>Parameters have PyTorch's names, layouts and initial distributions, so its weights load unchanged. There is no
 * global seed: a layer that draws numbers takes a {@link dev.mezzo.tensor.Generator}.
 */
package dev.mezzo.nn;
