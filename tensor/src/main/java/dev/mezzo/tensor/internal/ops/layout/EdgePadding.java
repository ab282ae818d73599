package dev.mezzo.tensor.internal.ops.layout;

import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Promotion;
import dev.mezzo.core.internal.Shapes;
import dev.mezzo.kernels.internal.cast.Copy;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Adjoint;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.handle.Handle;
import java.util.Arrays;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** Padding with a tensor's own elements. */
public final class EdgePadding {
    private static final Definition REFLECT = Definition.typedByFirst(1, "padReflect");
    private static final Definition REPLICATE = Definition.typedByFirst(1, "padReplicate");

    private EdgePadding() {}

    public static Tensor reflect(Tensor input, long[] widths) {
        requireWidths(REFLECT, input.shape(), widths);
        if (IntStream.range(0, widths.length).anyMatch(i -> widths[i] >= input.size(-1 - i / 2))) {
            throw new IllegalArgumentException(
                    "padReflect: widths %s reach past the far edge of shape %s; each must be less than its dimension's size"
                            .formatted(Arrays.toString(widths), input.shape()));
        }
        return pad(input, widths.clone(), true);
    }

    public static Tensor replicate(Tensor input, long[] widths) {
        requireWidths(REPLICATE, input.shape(), widths);
        return pad(input, widths.clone(), false);
    }

    private static void requireWidths(Definition operation, Shape shape, long[] widths) {
        if (widths.length % 2 != 0
                || widths.length > 2 * shape.rank()
                || LongStream.of(widths).anyMatch(width -> width < 0 || width > 1L << 48)
                || Shapes.product(shape, shape.rank() - widths.length / 2, shape.rank()) == 0) {
            throw new IllegalArgumentException(
                    "%s: widths %s do not fit shape %s; give a pair of sizes, 0 or more, for each padded dimension, the last one first, and pad none that is empty"
                            .formatted(operation, Arrays.toString(widths), shape));
        }
    }

    /** A margin of a padded tensor, and the elements beside it that it copies. */
    private record Margin(Tensor own, Tensor source) {
        /** The tensor has margins in a dimension, which is negative. The side is 0 for the first of them, and else 1. */
        static Margin of(Tensor padded, int dim, long[] widths, int side, boolean reflects) {
            long width = widths[2 * (-1 - dim) + side];
            long size = padded.size(dim);
            long edge = side == 0 ? width : size - width - 1;
            long first = !reflects ? edge : side == 0 ? edge + 1 : edge - width;
            return new Margin(
                    side == 0 ? padded.slice(dim, 0, width) : padded.slice(dim, size - width, size),
                    padded.slice(dim, first, first + (reflects ? width : 1)));
        }
    }

    /** Cuts the margins off the dimensions before a given one. */
    private static Tensor inside(Tensor padded, int dim, long[] widths) {
        Tensor part = padded;
        for (int i = -2 * dim; i < widths.length; i += 2) {
            part = part.slice(-1 - i / 2, widths[i], padded.size(-1 - i / 2) - widths[i + 1]);
        }
        return part;
    }

    private static Tensor pad(Tensor input, long[] widths, boolean reflects) {
        return (reflects ? REFLECT : REPLICATE)
                .apply(
                        call -> {
                            call.gradient(
                                    0, Adjoint.of(dy -> folded(dy, widths, reflects), v -> pad(v, widths, reflects)));
                            Tensor padded = PadsAndRepeats.pad(call.argument(0), widths, 0);
                            for (int i = 0; i < widths.length; i++) {
                                int dim = -1 - i / 2;
                                Margin margin = Margin.of(inside(padded, dim, widths), dim, widths, i % 2, reflects);
                                Tensor values = margin.source.size(dim) > 1 ? margin.source.flip(dim) : margin.source;
                                Copy.cast(
                                        Handle.of(values).operand(margin.own.shape()),
                                        Handle.of(margin.own).operand());
                            }
                            return padded;
                        },
                        input);
    }

    /** Adds each margin's gradient to that of the elements which it copies. */
    private static Tensor folded(Tensor gradient, long[] widths, boolean reflects) {
        Tensor sums = gradient.toCopy(Promotion.accumulator(gradient.dtype()));
        for (int i = widths.length - 1; i >= 0; i--) {
            int dim = -1 - i / 2;
            Margin margin = Margin.of(inside(sums, dim, widths), dim, widths, i % 2, reflects);
            margin.source.addInPlace(
                    widths[i] == 1
                            ? margin.own
                            : reflects ? margin.own.flip(dim) : margin.own.sum(new int[] {dim}, true));
        }
        return inside(sums, 0, widths);
    }
}
