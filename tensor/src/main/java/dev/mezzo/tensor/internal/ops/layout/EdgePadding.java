package dev.mezzo.tensor.internal.ops.layout;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Shapes;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;
import java.util.Arrays;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** Padding with a tensor's own elements. */
public final class EdgePadding {
    private static final Definition REFLECT = Definition.typedByFirst(1, "padReflect");
    private static final Definition REPLICATE = Definition.typedByFirst(1, "padReplicate");

    private EdgePadding() {}

    /** Maps positions before 0 and after {@code last} to those that they copy. */
    private interface Source {
        Tensor of(Tensor positions, long last);
    }

    public static Tensor reflect(Tensor input, long[] widths) {
        requireWidths(REFLECT, input.shape(), widths);
        if (IntStream.range(0, widths.length).anyMatch(i -> widths[i] >= input.size(-1 - i / 2))) {
            throw new IllegalArgumentException(
                    "padReflect: widths %s reach past the far edge of shape %s; each must be less than its dimension's size"
                            .formatted(Arrays.toString(widths), input.shape()));
        }
        return pad(
                REFLECT,
                input,
                widths,
                (positions, last) -> positions.abs().sub(last).abs().neg().add(last));
    }

    public static Tensor replicate(Tensor input, long[] widths) {
        requireWidths(REPLICATE, input.shape(), widths);
        return pad(REPLICATE, input, widths, (positions, last) -> positions.clamp(0, last));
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

    private static Tensor pad(Definition operation, Tensor input, long[] widths, Source source) {
        return operation.compose(
                call -> {
                    Tensor y = call.argument(0);
                    for (int i = 0; i < widths.length; i += 2) {
                        int dim = -1 - i / 2;
                        Tensor positions = Tensor.arange(-widths[i], y.size(dim) + widths[i + 1], 1, DType.I64);
                        y = y.indexSelect(dim, source.of(positions, y.size(dim) - 1));
                    }
                    return widths.length == 0 ? y.copy() : y;
                },
                input);
    }
}
