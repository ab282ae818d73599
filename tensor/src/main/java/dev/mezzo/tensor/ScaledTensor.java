package dev.mezzo.tensor;

import dev.mezzo.core.Rounding;
import dev.mezzo.core.Shape;
import dev.mezzo.tensor.internal.handle.Blocks;
import dev.mezzo.tensor.internal.ops.layout.Scaled;
import dev.mezzo.tensor.internal.ops.reduce.Gptq;
import dev.mezzo.tensor.spi.Recaster;
import dev.mezzo.tensor.spi.Tensors;

/**
 * Values in 8 or 4 bits: each is a code times the scale of its block. {@link Tensor#linear(ScaledTensor, Tensor)} and
 * {@link Tensor#embedding(ScaledTensor)} read them as they are stored. They get no gradient.
 *
 * {@snippet :
 * ScaledTensor narrow = ScaledTensor.of(weight, ScaledFormat.INT8);
 * Tensor y = x.linear(narrow, bias);
 * }
 *
 * <p>The codes and the scales are two ordinary tensors, which belong to the memory scope in which this was made.
 */
public final class ScaledTensor {
    final Scaled parts;
    private final ScaledFormat format;

    private ScaledTensor(ScaledFormat format, Scaled parts) {
        this.format = format;
        this.parts = parts;
    }

    private static Blocks blocks(ScaledFormat format, Shape shape) {
        return new Blocks(format.code, shape, format.blockRows(), format.blockColumns());
    }

    /** Quantises floating values to nearest. A block that holds an infinity or a NaN becomes NaN as a whole. */
    public static ScaledTensor of(Tensor values, ScaledFormat format) {
        return of(values, format, Rounding.NEAREST_EVEN);
    }

    /** As {@link #of(Tensor, ScaledFormat)}, with another rounding of the codes. It always saturates. */
    public static ScaledTensor of(Tensor values, ScaledFormat format, Rounding rounding) {
        return new ScaledTensor(format, Scaled.quantised(values, blocks(format, values.shape()), rounding));
    }

    /**
     * Quantises a weight [out, in] by GPTQ, so that its products with typical inputs change as little as they can. The
     * scales are those that {@link #of} gives, and only the codes differ.
     *
     * @param secondMoments the sum or the mean of xᵀx over rows x of such inputs, [in, in]
     */
    public static ScaledTensor calibrated(Tensor weight, ScaledFormat format, Tensor secondMoments) {
        if (weight.rank() != 2
                || !secondMoments.shape().equals(Shape.of(weight.size(1), weight.size(1)))
                || !secondMoments.dtype().isFloating()) {
            throw new IllegalArgumentException(
                    "calibrated: the weight is %s and the second moments %s %s; pass [out, in] and floats of [in, in]"
                            .formatted(weight.shape(), secondMoments.dtype(), secondMoments.shape()));
        }
        try (var _ = MemoryScope.open();
                var _ = Autograd.off();
                var _ = Recaster.CURRENT.set(null)) {
            ScaledTensor nearest = of(weight, format);
            if (!Tensors.isFinite(weight) || !Tensors.isFinite(secondMoments)) {
                throw new IllegalArgumentException(
                        "calibrated: the weight or the second moments are not finite; check the samples, and run them in f32");
            }
            return (weight.numel() == 0
                            ? nearest
                            : new ScaledTensor(format, Gptq.improve(nearest.parts, weight, secondMoments)))
                    .keep();
        }
    }

    /**
     * Puts together {@link #codes} and {@link #scales} that stand for values of this shape. It shares their memory if they are contiguous. */
    public static ScaledTensor ofParts(Tensor codes, Tensor scales, ScaledFormat format, Shape shape) {
        return new ScaledTensor(format, Scaled.checked(codes, scales, blocks(format, shape)));
    }

    /** Returns the format. */
    public ScaledFormat format() {
        return format;
    }

    /** Returns the shape of the values. */
    public Shape shape() {
        return parts.blocks().shape();
    }

    /** Returns the codes themselves: I8 or F8_E4M3 in the shape of the values, or in 4 bits a U8 for every two, with the first in its lower half. Those of INT4 are stored plus 8. */
    public Tensor codes() {
        return parts.codes();
    }

    /** Returns the scales themselves, as a matrix with an element for each block: F32, for INT4 F16, or for MX formats a U8 that is the exponent plus 127. */
    public Tensor scales() {
        return parts.scales();
    }

    /** Returns the bytes of the codes and the scales. */
    public long byteSize() {
        return codes().numel() + scales().numel() * scales().dtype().byteSize();
    }

    /** Returns the values as a new f32 tensor. */
    public Tensor toTensor() {
        return parts.widened();
    }

    /** As {@link Tensor#keep}. */
    public ScaledTensor keep() {
        codes().keep();
        scales().keep();
        return this;
    }

    /** As {@link Tensor#persist}. */
    public ScaledTensor persist() {
        codes().persist();
        scales().persist();
        return this;
    }

    /** As {@link Tensor#free}. */
    public void free() {
        codes().free();
        scales().free();
    }

    @Override
    public String toString() {
        return format + " " + shape();
    }
}
