package dev.mezzo.models;

import dev.mezzo.amp.Policy;
import dev.mezzo.core.DType;
import dev.mezzo.models.internal.folder.WeightPlan;
import dev.mezzo.tensor.ScaledFormat;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * How a {@link Pretrained} model holds its weights, and in which precision it computes. An immutable value. The settings
 * combine in any order, and passing null takes one back.
 *
 * {@snippet :
 * Decoder model = Decoder.load(folder, LoadOptions.DEFAULT.withWeights(ScaledFormat.INT8).withDType(DType.BF16));
 * }
 */
public final class LoadOptions {
    /** Keeps the weights as they are stored, and computes in f32. */
    public static final LoadOptions DEFAULT = new LoadOptions(null, null, null, null, true);

    private final @Nullable DType dtype;
    private final @Nullable ScaledFormat format;
    private final @Nullable Policy policy;
    private final @Nullable DType precision;
    private final boolean readsTokenizer;

    private LoadOptions(
            @Nullable DType dtype,
            @Nullable ScaledFormat format,
            @Nullable Policy policy,
            @Nullable DType precision,
            boolean readsTokenizer) {
        this.readsTokenizer = readsTokenizer;
        this.dtype = dtype;
        this.format = format;
        this.policy = policy;
        this.precision = precision;
    }

    /** Casts the weights as they are read, apart from those in 8 or 4 bits. */
    public LoadOptions withDType(@Nullable DType dtype) {
        if (dtype != null && (!dtype.isFloating() || dtype.byteSize() == 1)) {
            throw new IllegalArgumentException(
                    "withDType: weights cannot be %s; use F64, F32, F16 or BF16, or pass a format to withWeights"
                            .formatted(dtype));
        }
        return new LoadOptions(dtype, format, policy, precision, readsTokenizer);
    }

    /**
     * Narrows the large matrices as they are read: the table of tokens, the linear layers of the blocks, and a decoder's
     * head. Where the policy says how to hold a layer's weight, the policy overrides this.
     */
    public LoadOptions withWeights(@Nullable ScaledFormat format) {
        return new LoadOptions(dtype, format, policy, precision, readsTokenizer);
    }

    /** Narrows the weights that a policy names, and runs the model under it. Each of its paths must match a layer. */
    public LoadOptions withPolicy(@Nullable Policy policy) {
        return new LoadOptions(dtype, format, policy, precision, readsTokenizer);
    }

    /**
     * Computes under autocast in {@code F32}, {@code BF16}, {@code F16} or {@code I8}, which overrides the policy's precision. Unless there
     * is a dtype or a policy, the weights are cast to it too, or for {@code I8} narrowed to int8. This is the command's {@code --precision}.
     */
    public LoadOptions withPrecision(@Nullable DType precision) {
        if (precision != null
                && precision != DType.F32
                && precision != DType.BF16
                && precision != DType.F16
                && precision != DType.I8) {
            throw new IllegalArgumentException(
                    "withPrecision: cannot compute in %s; use F32, BF16, F16 or I8".formatted(precision));
        }
        return new LoadOptions(dtype, format, policy, precision, readsTokenizer);
    }

    /** Reads no tokenizer, for a folder that has none that Mezzo supports. The model then runs on ids alone. */
    public LoadOptions withoutTokenizer() {
        return new LoadOptions(dtype, format, policy, precision, false);
    }

    boolean readsTokenizer() {
        return readsTokenizer;
    }

    /** Returns the policy that a model runs under: the given one or the standard one, with the given precision. */
    public Policy policy() {
        Policy rules = policy == null ? Policy.standard() : policy;
        return precision == null ? rules : rules.withPrecision(precision);
    }

    WeightPlan plan() {
        // The layers that a policy excepts from autocast need their weights as they are stored.
        DType stored = dtype == null && policy == null ? precision : dtype;
        return stored == DType.I8
                ? new WeightPlan(null, Objects.requireNonNullElse(format, ScaledFormat.INT8), policy())
                : new WeightPlan(stored, format, policy());
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof LoadOptions that
                && dtype == that.dtype
                && Objects.equals(format, that.format)
                && Objects.equals(policy, that.policy)
                && precision == that.precision
                && readsTokenizer == that.readsTokenizer;
    }

    @Override
    public int hashCode() {
        return Objects.hash(dtype, format, policy, precision, readsTokenizer);
    }

    @Override
    public String toString() {
        return "LoadOptions[dtype=%s, weights=%s, policy=%s, precision=%s, tokenizer=%s]"
                .formatted(dtype, format, policy, precision, readsTokenizer);
    }
}
