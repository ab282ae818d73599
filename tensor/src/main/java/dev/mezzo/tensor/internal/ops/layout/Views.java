package dev.mezzo.tensor.internal.ops.layout;

import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Layout;
import dev.mezzo.core.internal.Shapes;
import dev.mezzo.kernels.internal.cast.Copy;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Adjoint;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.fusion.Computation;
import dev.mezzo.tensor.internal.fusion.Pointwise;
import dev.mezzo.tensor.internal.handle.Handle;
import java.util.Arrays;
import java.util.Objects;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;

/** Operations that rearrange elements, moving no data where strides can do it. */
public final class Views {
    private static final Definition RESHAPE = Definition.view("reshape");
    private static final Definition PERMUTE = Definition.view("permute");
    private static final Definition SLICE = Definition.view("slice");
    private static final Definition EXPAND = Definition.view("expand");
    private static final Definition CONTIGUOUS = Definition.view("contiguous");
    private static final Definition COPY = Definition.view("copy");
    private static final Definition DETACH = Definition.view("detach");

    private Views() {}

    public static Tensor reshape(Tensor input, Shape shape) {
        Shape original = input.shape();
        return RESHAPE.apply(
                call -> {
                    call.gradient(0, dy -> reshape(dy, original));
                    return reshaped(Handle.of(call.argument(0)), shape);
                },
                input);
    }

    public static Handle reshaped(Handle x, Shape shape) {
        Layout layout = x.layout().reshape(shape);
        return layout == null ? x.copy(x.dtype()).view(Layout.contiguous(shape)) : x.view(layout);
    }

    public static Tensor flatten(Tensor input, int first, int last) {
        Shape shape = input.rank() == 0 ? Shape.of(1) : input.shape();
        int from = Shapes.dim("flatten", shape, first);
        int to = Shapes.dim("flatten", shape, last) + 1;
        if (from >= to) {
            throw new IllegalArgumentException(
                    "flatten: dimension %d comes after %d; swap them".formatted(first, last));
        }
        return reshape(input, Shapes.splice(shape, from, to, Shapes.product(shape, from, to)));
    }

    public static Tensor squeeze(Tensor input, int... dims) {
        boolean[] chosen = Dims.chosen("squeeze", input.shape(), dims);
        return reshape(
                input,
                Shape.of(IntStream.range(0, input.rank())
                        .filter(dim -> !chosen[dim] || input.size(dim) != 1)
                        .mapToLong(input::size)
                        .toArray()));
    }

    public static Tensor unsqueeze(Tensor input, int dim) {
        int at = Shapes.newDim("unsqueeze", input.shape(), dim);
        return reshape(input, Shapes.splice(input.shape(), at, at, 1));
    }

    public static Tensor permute(Tensor input, int... dims) {
        int[] order = Arrays.stream(dims)
                .map(dim -> Shapes.dim("permute", input.shape(), dim))
                .toArray();
        if (order.length != input.rank() || Arrays.stream(order).distinct().count() != order.length) {
            throw new IllegalArgumentException("permute: %s is no order for shape %s; name each dimension once"
                    .formatted(Arrays.toString(dims), input.shape()));
        }
        return permuted(input, order);
    }

    public static Tensor transpose(Tensor input, int first, int second) {
        int a = Shapes.dim("transpose", input.shape(), first);
        int b = Shapes.dim("transpose", input.shape(), second);
        int[] order = new int[input.rank()];
        Arrays.setAll(order, dim -> dim == a ? b : dim == b ? a : dim);
        return permuted(input, order);
    }

    private static Tensor permuted(Tensor input, int[] order) {
        return view(PERMUTE, input, layout -> layout.permute(order), dy -> permuted(dy, inverse(order)));
    }

    static int[] inverse(int[] order) {
        int[] inverse = new int[order.length];
        for (int dim = 0; dim < order.length; dim++) {
            inverse[order[dim]] = dim;
        }
        return inverse;
    }

    public static Tensor slice(Tensor input, int dim, long start, long end, long step) {
        int along = Dims.resolve("slice", input, dim);
        if (step < 1) {
            throw new IllegalArgumentException(
                    "slice: the step is %d; pass 1 or more, and flip() to reverse".formatted(step));
        }
        long size = input.size(along);
        long from = Math.clamp(start < 0 ? start + size : start, 0, size);
        long to = Math.clamp(end < 0 ? end + size : end, from, size);
        return part(input, layout -> layout.slice(along, from, Math.ceilDiv(to - from, step), step));
    }

    public static Tensor select(Tensor input, int dim, long index) {
        int along = Dims.resolve("select", input, dim);
        long size = input.size(along);
        if (index < -size || index >= size) {
            throw new IndexOutOfBoundsException("select: index %d is out of range for size %d; use one from %d to %d"
                    .formatted(index, size, -size, size - 1));
        }
        return part(input, layout -> selected(layout, along, index < 0 ? index + size : index));
    }

    static Layout selected(Layout layout, int dim, long index) {
        return Objects.requireNonNull(
                layout.slice(dim, index, 1, 1).reshape(Shapes.splice(layout.shape(), dim, dim + 1)));
    }

    /** Takes a part, whose gradient lies in the same part of a tensor of zeros. */
    private static Tensor part(Tensor input, UnaryOperator<Layout> cut) {
        Shape whole = input.shape();
        UnaryOperator<Tensor> placed = dy -> {
            Handle gradient = Handle.zeros(dy.dtype(), whole);
            Copy.cast(
                    Handle.of(dy).operand(),
                    gradient.view(cut.apply(gradient.layout())).operand());
            return gradient;
        };
        return view(SLICE, input, cut, Adjoint.of(placed, v -> part(v, cut)));
    }

    public static Tensor expand(Tensor input, long... sizes) {
        long[] resolved = sizes.clone();
        for (int back = 1; back <= Math.min(input.rank(), sizes.length); back++) {
            if (sizes[sizes.length - back] == -1) {
                resolved[sizes.length - back] = input.size(-back);
            }
        }
        Shape target = Shape.of(resolved);
        Shapes.requireBroadcastsTo("expand", input.shape(), target);
        return view(EXPAND, input, layout -> layout.expand(target), dy -> dy);
    }

    public static Tensor contiguous(Tensor input) {
        return CONTIGUOUS.apply(
                call -> {
                    call.gradient(0, dy -> dy);
                    return Handle.of(call.argument(0)).packed(input.dtype());
                },
                input);
    }

    public static Tensor copy(Tensor input) {
        return COPY.apply(
                call -> {
                    call.gradient(0, dy -> dy);
                    return Pointwise.of(
                            Computation.cast(), input.dtype(), Layout.contiguous(input.shape()), call.argument(0));
                },
                input);
    }

    public static Tensor detach(Tensor input) {
        try (var _ = Autograd.off()) {
            return DETACH.apply(call -> call.argument(0), input);
        }
    }

    private static Tensor view(
            Definition operation, Tensor input, UnaryOperator<Layout> change, UnaryOperator<Tensor> gradient) {
        return operation.apply(
                call -> {
                    Handle x = Handle.of(call.argument(0));
                    call.gradient(0, gradient);
                    return x.view(change.apply(x.layout()));
                },
                input);
    }

    /** Returns a view with one dimension exchanged for the last, or a scalar as a vector: the form that row kernels take. */
    public static Handle lastFor(Tensor x, int dim) {
        return Handle.of(x.rank() == 0 ? x.reshape(1) : x.transpose(dim, -1));
    }
}
