package dev.mezzo.tensor.internal.ops.nn;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Layout;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.ops.layout.Casting;
import java.util.stream.IntStream;

/** Tensors of shape [batch, channels, ..] with the channels innermost in memory, which is how the image kernels write them. */
final class Images {
    private Images() {}

    /** Returns the order of dimensions in which the channels come last. */
    static int[] channelsLast(int rank) {
        return IntStream.range(0, rank)
                .map(place -> place == rank - 1 ? 1 : place == 0 ? 0 : place + 1)
                .toArray();
    }

    static Handle empty(DType dtype, Shape shape) {
        return Handle.empty(dtype, dtype, Layout.inOrder(shape, channelsLast(shape.rank())));
    }

    /** Describes images to a kernel as [batch, .., channels], whatever their strides. */
    static Operand pixels(Tensor images) {
        Handle own = Handle.of(images);
        return own.operand().with(own.layout().permute(channelsLast(own.rank())));
    }

    static Tensor sumOfEachChannel(Tensor images) {
        return Casting.widened(images).sum(0, 2, 3);
    }
}
