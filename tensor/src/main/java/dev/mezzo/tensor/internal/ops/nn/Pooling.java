package dev.mezzo.tensor.internal.ops.nn;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Layout;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.nn.Pool;
import dev.mezzo.kernels.internal.nn.Pool.Span;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Adjoint;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Types;
import dev.mezzo.tensor.internal.ops.layout.Dims;
import java.util.List;
import java.util.stream.LongStream;

/** Maxima and means over windows of an image. */
public final class Pooling {
    private static final Definition MAX = Definition.promoting("maxPool2d");
    private static final Definition AVERAGE = Definition.promoting("avgPool2d");
    private static final Definition ADAPTIVE = Definition.promoting("adaptiveAvgPool2d");

    private Pooling() {}

    /** How windows lie along one axis. */
    public sealed interface Grid {
        long count(long pixels);

        Span span(long index, long pixels);
    }

    /** Windows of one size, evenly spaced. */
    public record Windows(int size, int stride, int padding, int dilation, boolean ceilMode) implements Grid {
        private long reach() {
            return (size - 1L) * dilation + 1;
        }

        @Override
        public long count(long pixels) {
            long room = pixels + 2L * padding - reach();
            long last = ceilMode ? Math.ceilDiv(room, stride) : Math.floorDiv(room, stride);
            return last * stride >= pixels + padding ? last : last + 1;
        }

        @Override
        public Span span(long index, long pixels) {
            long start = index * stride - padding;
            long end = Math.min(start + reach(), pixels + padding);
            long first = start < 0 ? Math.floorMod(start, dilation) : start;
            return new Span(
                    (int) Math.min(first, pixels), (int) Math.min(end, pixels), (int) Math.min(dilation, pixels), (int)
                            (end - start));
        }
    }

    /** A given number of windows that together cover the axis. */
    private record Parts(long parts) implements Grid {
        @Override
        public long count(long pixels) {
            return parts;
        }

        @Override
        public Span span(long index, long pixels) {
            int start = (int) (index * pixels / parts);
            int end = (int) Math.ceilDiv((index + 1) * pixels, parts);
            return new Span(start, end, 1, end - start);
        }
    }

    public static Tensor max(Tensor input, Windows down, Windows across) {
        Shape whole = input.shape();
        Shape result = result(MAX, input, down, across);
        Pool pool = pool(whole, down, across);
        return MAX.apply(
                call -> {
                    Handle x = Handle.of(call.argument(0));
                    Layout order = x.layout();
                    Handle winners = Handle.empty(
                            DType.I32,
                            DType.I32,
                            Layout.inOrder(result, result.rank() == 4 ? new int[] {0, 2, 3, 1} : new int[] {1, 2, 0}));
                    call.gradient(
                            0,
                            Adjoint.of(
                                    dy -> {
                                        Handle dx = Handle.empty(dy.dtype(), dy.dtype(), order.orderFor(whole));
                                        pool.maxGradient(pixels(dy), pixels(winners), pixels(dx));
                                        return dx;
                                    },
                                    v -> v.flatten(-2, -1)
                                            .gather(-1, winners.flatten(-2, -1))
                                            .reshape(result.toArray())),
                            winners);
                    Handle y = Handle.empty(x.dtype(), x.dtype(), order.orderFor(result));
                    pool.max(pixels(x), pixels(y), call.needsGradient(0) ? pixels(winners) : null);
                    return y;
                },
                input);
    }

    public static Tensor average(Tensor input, Windows down, Windows across) {
        if (down.dilation != 1 || across.dilation != 1) {
            throw new IllegalArgumentException(
                    "avgPool2d: the windows have a dilation, which only maxPool2d takes; leave it out");
        }
        return mean(AVERAGE, input, down, across);
    }

    public static Tensor adaptiveAverage(Tensor input, long height, long width) {
        return mean(ADAPTIVE, input, new Parts(height), new Parts(width));
    }

    private static Tensor mean(Definition operation, Tensor input, Grid down, Grid across) {
        Shape whole = input.shape();
        Shape result = result(operation, input, down, across);
        if (down.equals(new Parts(1)) && across.equals(down)) {
            return operation.compose(call -> call.argument(0).mean(new int[] {-2, -1}, true), input);
        }
        Pool pool = pool(whole, down, across);
        return operation.apply(
                call -> {
                    Handle x = Handle.of(call.argument(0));
                    Layout order = x.layout();
                    call.gradient(
                            0,
                            Adjoint.of(
                                    dy -> {
                                        Handle dx = Handle.empty(dy.dtype(), dy.dtype(), order.orderFor(whole));
                                        pool.meanGradient(pixels(dy), pixels(dx));
                                        return dx;
                                    },
                                    v -> mean(operation, v, down, across)));
                    Handle y = Handle.empty(x.dtype(), x.dtype(), order.orderFor(result));
                    pool.mean(pixels(x), pixels(y));
                    return y;
                },
                input);
    }

    private static Shape result(Definition operation, Tensor input, Grid down, Grid across) {
        Types.requireFloating(operation.name(), input);
        Shape shape = input.shape();
        if ((shape.rank() != 3 && shape.rank() != 4) || shape.size(-2) == 0 || shape.size(-1) == 0) {
            throw new IllegalArgumentException(
                    "%s: shape %s holds no image; pass [batch, channels, height, width], with at least one pixel"
                            .formatted(operation, shape));
        }
        long height = down.count(shape.size(-2));
        long width = across.count(shape.size(-1));
        if (height < 1 || width < 1) {
            throw new IllegalArgumentException(
                    "%s: shape %s would pool to %d by %d; choose sizes that leave at least 1 by 1"
                            .formatted(operation, shape, height, width));
        }
        if (Math.max((double) height * width, (double) shape.size(-2) * shape.size(-1)) >= Raw.MAX_INDEX) {
            throw new IllegalArgumentException(
                    "%s: shape %s, pooled to %d by %d, is too large; keep a channel's pixels below 2^28"
                            .formatted(operation, shape, height, width));
        }
        return Dims.withLast(Dims.batchOf(shape), height, width);
    }

    private static Operand pixels(Tensor images) {
        return Images.pixels(images.rank() == 3 ? images.unsqueeze(0) : images);
    }

    private static Pool pool(Shape shape, Grid down, Grid across) {
        return new Pool((int) shape.size(-1), spans(down, shape.size(-2)), spans(across, shape.size(-1)));
    }

    private static List<Span> spans(Grid grid, long pixels) {
        return LongStream.range(0, grid.count(pixels))
                .mapToObj(index -> grid.span(index, pixels))
                .toList();
    }
}
