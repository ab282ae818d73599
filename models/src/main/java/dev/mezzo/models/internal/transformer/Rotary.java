package dev.mezzo.models.internal.transformer;

import dev.mezzo.amp.Autocast;
import dev.mezzo.core.DType;
import dev.mezzo.tensor.Tensor;
import java.util.function.UnaryOperator;

/** The angles of rotary position embedding. They are f32 products, as in transformers, under any autocast. */
public final class Rotary {
    private final float[] frequencies;
    private final double scale;
    private final long limit;

    /**
     * Takes the angle by which each pair of a head turns from one position to the next.
     *
     * @param scale multiplies the queries and the keys
     * @param limit the number of positions for which the angles hold
     */
    public Rotary(float[] frequencies, double scale, long limit) {
        this.frequencies = frequencies.clone();
        this.scale = scale;
        this.limit = limit;
    }

    /** Returns what turns queries or keys [.., count, width] that stand at the positions from {@code start} on. */
    UnaryOperator<Tensor> from(long start, long count) {
        Inputs.requireWithin(start + count, limit);
        try (var _ = Autocast.off()) {
            Tensor angles = Tensor.arange(start, start + count, 1, DType.F32)
                    .unsqueeze(1)
                    .mul(Tensor.of(frequencies));
            Tensor cos = scale == 1 ? angles.cos() : angles.cos().mul(scale);
            Tensor sin = scale == 1 ? angles.sin() : angles.sin().mul(scale);
            return x -> x.rotary(cos, sin);
        }
    }
}
