/**
 * Automatic mixed precision. Inside an {@link Autocast} scope a {@link Policy} picks each operation's precision, a
 * {@link GradScaler} keeps f16 gradients from underflowing, and a {@link Trace} shows what happened.
 *
 * {@snippet :
 * try (var _ = MemoryScope.open()) {
 *     Tensor loss;
 *     try (var _ = Autocast.to(DType.F16)) {
 *         loss = model.forward(inputs).crossEntropy(targets);
 *     }
 *     scaler.backward(loss);
 *     scaler.step(optimizer);
 *     optimizer.zeroGrad();
 * }
 * }
 */
package dev.mezzo.amp;
