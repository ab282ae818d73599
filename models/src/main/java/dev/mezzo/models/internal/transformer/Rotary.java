package dev.mezzo.models.internal.transformer;

import dev.mezzo.amp.Autocast;
import dev.mezzo.core.DType;
import dev.mezzo.tensor.Tensor;
import java.util.function.UnaryOperator;

/** The angles of rotary position embedding. They are f32 products, as in transformers, under any autocast. */
public final class Rotary {
    private final float[] frequencies;

    /** Takes the angle by which each pair of a head turns from one position to the next. */
    public Rotary(float[] frequencies) {
        this.frequencies = frequencies.clone();
    }

    /** Returns what turns queries or keys [.., count, width] that stand at the positions from {@code start} on. */
    UnaryOperator<Tensor> from(long start, long count) {
        try (var _ = Autocast.off()) {
            Tensor angles = Tensor.arange(start, start + count, 1, DType.F32)
                    .unsqueeze(1)
                    .mul(Tensor.of(frequencies));
            Tensor cos = angles.cos();
            Tensor sin = angles.sin();
            return x -> x.rotary(cos, sin);
        }
    }
}
