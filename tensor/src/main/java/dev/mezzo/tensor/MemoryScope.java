package dev.mezzo.tensor;

import dev.mezzo.tensor.internal.handle.Scope;

/**
 * Frees, when it closes, the tensors that its thread made while it was the innermost open scope.
 *
 * {@snippet :
 * try (var _ = MemoryScope.open()) {
 *     result = a.add(b).exp().keep(); // the sum is freed here, and the result lives on
 * }
 * }
 *
 * <p>A tensor made outside every scope is freed by {@link Tensor#free} or, later, by the garbage collector.
 */
public sealed interface MemoryScope extends AutoCloseable permits Scope {
    /** Opens a scope on this thread. */
    static MemoryScope open() {
        return Scope.open();
    }

    /**
     * Frees the scope's tensors. Closing again does nothing.
     *
     * @throws IllegalStateException on another thread, or while a scope opened inside this one is still open
     */
    @Override
    void close();
}
