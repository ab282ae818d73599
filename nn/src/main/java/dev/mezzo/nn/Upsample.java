package dev.mezzo.nn;

import dev.mezzo.tensor.Tensor;
import java.util.Arrays;
import java.util.stream.LongStream;

/** Enlarges every dimension of [batch, channels, ..] after the first two by a whole factor. */
public final class Upsample extends Layer {
    private final int factor;
    private final Interpolation interpolation;

    /** How the new pixels get their values. */
    public enum Interpolation {
        /** By {@link Tensor#resizeNearest}. */
        NEAREST,
        /** By {@link Tensor#resizeBilinear}, for images only. */
        BILINEAR,
        /** As {@link #BILINEAR}, with PyTorch's {@code align_corners=True}. */
        BILINEAR_ALIGNED
    }

    /** Repeats each pixel this many times along each axis. */
    public Upsample(int factor) {
        this(factor, Interpolation.NEAREST);
    }

    /** As {@link #Upsample(int)}, with a choice of interpolation. */
    public Upsample(int factor, Interpolation interpolation) {
        if (factor < 1) {
            throw new IllegalArgumentException("Upsample: the factor is %d; pass 1 or more".formatted(factor));
        }
        this.factor = factor;
        this.interpolation = interpolation;
    }

    @Override
    protected Tensor compute(Tensor input) {
        boolean nearest = interpolation == Interpolation.NEAREST;
        long[] sizes = LongStream.of(input.shape().toArray()).skip(2).toArray();
        if ((nearest ? sizes.length == 0 : sizes.length != 2)
                || LongStream.of(sizes).anyMatch(size -> size > Long.MAX_VALUE / factor)) {
            throw new IllegalArgumentException("Upsample: cannot enlarge shape %s by %d; pass [batch, channels, %s]"
                    .formatted(input.shape(), factor, nearest ? "length, .." : "height, width"));
        }
        Arrays.setAll(sizes, dim -> sizes[dim] * factor);
        return nearest
                ? input.resizeNearest(sizes)
                : input.resizeBilinear(sizes[0], sizes[1], interpolation == Interpolation.BILINEAR_ALIGNED);
    }
}
