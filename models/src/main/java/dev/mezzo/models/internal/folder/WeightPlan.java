package dev.mezzo.models.internal.folder;

import dev.mezzo.amp.Policy;
import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.tensor.ScaledFormat;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * What is done to a model's weights as they are read.
 *
 * @param dtype what those that stay wide are cast to, if anything
 * @param format tells what a matrix is narrowed to, if anything
 */
public record WeightPlan(@Nullable DType dtype, Function<Matrix, Optional<ScaledFormat>> format, Rounding rounding) {
    public static final WeightPlan AS_STORED = casting(null);

    /**
     * A weight that could be narrowed.
     *
     * @param layer its layer's path in the model
     * @param stored its name in the file
     * @param large whether it is the table of tokens, the head that predicts them, or in a block
     * @param scaled whether it is stored so
     */
    public record Matrix(String layer, String stored, boolean large, boolean scaled) {}

    public static WeightPlan casting(@Nullable DType dtype) {
        if (dtype != null && (!dtype.isFloating() || dtype.byteSize() == 1)) {
            throw new IllegalArgumentException(
                    "load: weights cannot be %s; use F64, F32, F16 or BF16".formatted(dtype));
        }
        return new WeightPlan(dtype, _ -> Optional.empty(), Rounding.NEAREST_EVEN);
    }

    public static WeightPlan narrowing(ScaledFormat format) {
        return narrowing(Objects.requireNonNull(format, "load: the format is null"), Rounding.NEAREST_EVEN, _ -> false);
    }

    /** Narrows the large matrices, apart from those whose stored names are spared. */
    public static WeightPlan narrowing(ScaledFormat format, Rounding rounding, Predicate<String> spared) {
        return new WeightPlan(
                null,
                matrix -> Optional.of(format).filter(_ -> matrix.large() && !spared.test(matrix.stored())),
                rounding);
    }

    public static WeightPlan following(Policy policy) {
        Objects.requireNonNull(policy, "load: the policy is null");
        return new WeightPlan(
                null, matrix -> policy.weights(matrix.layer()).filter(_ -> !matrix.scaled()), Rounding.NEAREST_EVEN);
    }
}
