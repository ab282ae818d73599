package dev.mezzo.nn;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.util.List;
import java.util.Objects;

/** What training loops do to gradients between the backward pass and the step. */
public final class Gradients {
    private Gradients() {}

    /**
     * Shrinks the parameters' gradients alike until their joint Euclidean norm is at most {@code limit}, and returns the
     * norm from before. Gradients that are not finite are left as they are, for the step to skip.
     */
    public static double clipNorm(List<Tensor> parameters, double limit) {
        if (!(limit > 0)) {
            throw new IllegalArgumentException("clipNorm: the limit is %s; pass a positive one".formatted(limit));
        }
        try (var _ = MemoryScope.open()) {
            List<Tensor> gradients = parameters.stream()
                    .distinct()
                    .map(Tensor::grad)
                    .filter(Objects::nonNull)
                    .toList();
            double norm = gradients.stream().mapToDouble(Gradients::norm).reduce(0, StrictMath::hypot);
            if (norm > limit && Double.isFinite(norm)) {
                gradients.forEach(gradient -> gradient.mulInPlace(limit / norm));
            }
            return norm;
        }
    }

    private static double norm(Tensor gradient) {
        try (var _ = MemoryScope.open()) {
            double norm = gradient.to(gradient.dtype() == DType.F64 ? DType.F64 : DType.F32)
                    .norm()
                    .item();
            // The gradients most in need of clipping are those whose norm overflows f32.
            return Double.isInfinite(norm) ? gradient.to(DType.F64).norm().item() : norm;
        }
    }
}
