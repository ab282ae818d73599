package dev.mezzo.models.internal.folder;

import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.tensor.ScaledFormat;
import java.util.Objects;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * What is done to a model's weights as they are read.
 *
 * @param dtype what those that stay wide are cast to, if anything
 * @param format what the large matrices are narrowed to, if anything
 * @param spared the stored names of the matrices that stay as they are
 */
public record WeightPlan(
        @Nullable DType dtype, @Nullable ScaledFormat format, Rounding rounding, Predicate<String> spared) {
    public static final WeightPlan AS_STORED = of(null, null);

    private static WeightPlan of(@Nullable DType dtype, @Nullable ScaledFormat format) {
        return new WeightPlan(dtype, format, Rounding.NEAREST_EVEN, _ -> false);
    }

    public static WeightPlan casting(@Nullable DType dtype) {
        if (dtype != null && (!dtype.isFloating() || dtype.byteSize() == 1)) {
            throw new IllegalArgumentException(
                    "load: weights cannot be %s; use F64, F32, F16 or BF16".formatted(dtype));
        }
        return of(dtype, null);
    }

    public static WeightPlan narrowing(ScaledFormat format) {
        return of(null, Objects.requireNonNull(format, "load: the format is null"));
    }
}
