/**
 * {@link Tensor} and its operations. A {@link MemoryScope} frees tensors, {@link Autograd} switches gradients off, a
 * {@link Generator} draws random ones, and an {@link Operation} adds one of your own.
 *
 * {@snippet :
 * try (var _ = MemoryScope.open()) {
 *     Tensor w = Tensor.ones(3).requiresGrad(true);
 *     Tensor.of(new float[] {1, 2, 3}).mul(w).sum().backward();
 *     float[] gradient = w.grad().toFloatArray(); // 1, 2, 3
 * }
 * }
 *
 * <p>Nothing here takes or returns null unless it is marked {@code Nullable}.
 */
package dev.mezzo.tensor;
