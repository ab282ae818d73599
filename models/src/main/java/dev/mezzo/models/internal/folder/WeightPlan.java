package dev.mezzo.models.internal.folder;

import dev.mezzo.amp.Policy;
import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.tensor.ScaledFormat;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** What is done to a model's weights as they are read. */
public final class WeightPlan {
    private final @Nullable DType dtype;
    private final @Nullable ScaledFormat format;
    private final Policy policy;
    private final Rounding rounding;
    private final Predicate<String> kept;
    private final boolean scaled;

    /** The policy with a first line that narrows every weight. So it has no format only for those that it keeps wide by name. */
    private final Policy narrowingTheRest;

    /**
     * A weight that could be narrowed.
     *
     * @param layers the paths of the layers that share it
     * @param stored its name in the file
     * @param large whether it is the table of tokens, the head that predicts them, or in a block
     * @param scaled whether it is stored as codes and scales
     */
    record Candidate(List<String> layers, String stored, boolean large, boolean scaled) {}

    /**
     * Plans to round to nearest.
     *
     * @param dtype what the weights that stay wide are cast to
     * @param format what the large matrices are narrowed to, unless the policy says otherwise
     */
    public WeightPlan(@Nullable DType dtype, @Nullable ScaledFormat format, Policy policy) {
        this(dtype, format, policy, Rounding.NEAREST_EVEN, _ -> false);
    }

    /** The matrices whose stored names are {@code kept} stay as they are. */
    public WeightPlan(
            @Nullable DType dtype,
            @Nullable ScaledFormat format,
            Policy policy,
            Rounding rounding,
            Predicate<String> kept) {
        this(dtype, format, policy, rounding, kept, false);
    }

    private WeightPlan(
            @Nullable DType dtype,
            @Nullable ScaledFormat format,
            Policy policy,
            Rounding rounding,
            Predicate<String> kept,
            boolean storedScaled) {
        this.scaled = storedScaled || format != null || policy.narrowsWeights();
        this.dtype = dtype;
        this.format = format;
        this.policy = policy;
        this.rounding = rounding;
        this.kept = kept;
        this.narrowingTheRest = format == null
                ? policy
                : Policy.parse(policy.toText().replaceFirst("(?m)^(?=weights )|\\z", "weights int8 in *\n"));
    }

    public Policy policy() {
        return policy;
    }

    Rounding rounding() {
        return rounding;
    }

    Optional<ScaledFormat> formatOf(Candidate matrix) {
        Optional<ScaledFormat> named = matrix.layers.stream()
                .flatMap(layer -> policy.weights(layer).stream())
                .findFirst();
        if (named.isPresent() && !matrix.scaled && policy.needsCalibration()) {
            throw new IllegalArgumentException(
                    "load: the policy was found for calibrated weights, and '%s' is wide; write the tuned model with 'mezzo convert MODEL OUT --policy FILE --calibrate TEXTS', and load that"
                            .formatted(matrix.stored));
        } else if (named.isPresent()) {
            return named.filter(_ -> !matrix.scaled);
        }
        return Optional.ofNullable(format)
                .filter(_ -> matrix.large && !kept.test(matrix.stored))
                .filter(_ -> matrix.layers.stream()
                        .allMatch(layer -> narrowingTheRest.weights(layer).isPresent()));
    }

    /** Returns this plan for a model whose config may say that it has scaled weights already. */
    public WeightPlan forModel(Config config) {
        return new WeightPlan(dtype, format, policy, rounding, kept, Quantization.isIn(config));
    }

    /** Returns the dtype in which to hold a tensor that stays wide. Scaled weights are multiplied in f32, so nothing beside them can be f64. */
    DType dtypeOf(DType stored) {
        if (dtype == DType.F64 && scaled) {
            throw new IllegalArgumentException("load: a model with weights in 8 or 4 bits cannot be F64; use F32");
        } else if (dtype != null) {
            return dtype;
        }
        // A layer cannot hold fp8, and bf16 has all its values.
        return stored.byteSize() == 1 ? DType.BF16 : stored == DType.F64 && scaled ? DType.F32 : stored;
    }
}
