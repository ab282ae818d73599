package dev.mezzo.tensor.internal.ops.nn;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Shapes;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.handle.Types;
import dev.mezzo.tensor.internal.ops.layout.Casting;
import java.util.Arrays;
import java.util.stream.LongStream;

/** Interpolation of the last dimensions, one at a time. The last goes first, so that the others move whole rows. */
public final class Resizing {
    private static final Definition NEAREST = Definition.typedByFirst(1, "resizeNearest");
    private static final Definition BILINEAR = Definition.typedByFirst(1, "resizeBilinear");

    private Resizing() {}

    public static Tensor nearest(Tensor input, long[] sizes) {
        requireSizes(NEAREST, input.shape(), sizes);
        return NEAREST.compose(
                call -> {
                    Tensor y = call.argument(0);
                    for (int dim = -1; dim >= -sizes.length; dim--) {
                        long size = sizes[sizes.length + dim];
                        // PyTorch finds the positions in f32, and exact ones would now and then pick the neighbour.
                        float scale = (float) y.size(dim) / (float) size;
                        Tensor positions =
                                Tensor.arange(0, size, 1, DType.F32).mul(scale).to(DType.I64);
                        y = y.indexSelect(dim, positions.minimum(y.size(dim) - 1));
                    }
                    return y;
                },
                input);
    }

    public static Tensor bilinear(Tensor input, long height, long width, boolean alignCorners) {
        Types.requireFloating(BILINEAR.name(), input);
        requireSizes(BILINEAR, input.shape(), height, width);
        return BILINEAR.compose(
                call -> {
                    Tensor x = call.argument(0);
                    Tensor rows = linear(Casting.widened(x), -1, width, alignCorners);
                    return linear(rows, -2, height, alignCorners).to(x.dtype());
                },
                input);
    }

    /** Mixes the two neighbours of each new position along a dimension, which is negative. */
    private static Tensor linear(Tensor x, int dim, long size, boolean alignCorners) {
        long last = x.size(dim) - 1;
        Tensor steps = Tensor.arange(0, size, 1, DType.F64);
        Tensor positions = alignCorners
                ? steps.mul(last).div(Math.max(size - 1, 1))
                : steps.add(0.5).mul(last + 1).div(size).sub(0.5).clamp(0, last);
        Tensor before = positions.to(DType.I64);
        Tensor share = positions.sub(before).reshape(dim == -1 ? new long[] {size} : new long[] {size, 1});
        return x.indexSelect(dim, before)
                .mul(share.neg().add(1).to(x.dtype()))
                .add(x.indexSelect(dim, before.add(1).minimum(last)).mul(share.to(x.dtype())));
    }

    private static void requireSizes(Definition operation, Shape shape, long... sizes) {
        if (sizes.length == 0
                || sizes.length > shape.rank()
                || LongStream.of(sizes).anyMatch(size -> size < 1)
                || Shapes.product(shape, shape.rank() - sizes.length, shape.rank()) == 0) {
            throw new IllegalArgumentException(
                    "%s: cannot resize shape %s to %s; give a positive size for each of its last dimensions, which must not be empty"
                            .formatted(operation, shape, Arrays.toString(sizes)));
        }
    }
}
