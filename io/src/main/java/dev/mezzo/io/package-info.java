/**
 * Tensor files: safetensors, npy and npz, and the checkpoints and weights that are kept in them.
 *
 * <ul>
 *   <li>{@link dev.mezzo.io.Safetensors}, {@link dev.mezzo.io.Npy} and {@link dev.mezzo.io.Npz} load and save whole
 *       files.
 *   <li>{@link dev.mezzo.io.TensorFile} opens any of them, to read some tensors or to stream them.
 *   <li>{@link dev.mezzo.io.Checkpoint} saves and resumes a training run, and {@link dev.mezzo.io.Weights} loads a
 *       model's weights, whoever wrote them.
 * </ul>
 *
 * <p>A file that is truncated, inconsistent or of another kind is refused with an {@link java.io.IOException} that names
 * it and the cause. PyTorch's pickles are read as data, and never run. {@link dev.mezzo.io.Output} writes every file and folder, whole or not at all.
 */
package dev.mezzo.io;
