package dev.mezzo.tensor.internal.ops;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Layout;
import dev.mezzo.core.internal.Promotion;
import dev.mezzo.core.internal.Shapes;
import dev.mezzo.kernels.internal.Copy;
import dev.mezzo.tensor.Operation.Call;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.Definition;
import dev.mezzo.tensor.internal.Handle;
import dev.mezzo.tensor.internal.Types;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** Operations that join tensors, take them apart, or pad and repeat them. */
public final class Joining {
    /** The most pieces that a tensor is taken apart into, since each is a Java object. */
    private static final int MAX_PIECES = 1 << 22;

    private static final Definition CAT = Definition.promoting("cat");
    private static final Definition STACK = Definition.promoting("stack");
    private static final Definition PAD = Definition.promoting("pad");
    private static final Definition SPLIT = Definition.view("split");
    private static final Definition UNBIND = Definition.view("unbind");
    private static final Definition REPEAT = Definition.view("repeat");

    private Joining() {}

    public static Tensor cat(List<Tensor> inputs, int dim) {
        int along = Views.realDim("cat", first(CAT, inputs), dim);
        Shape across = Shapes.with(inputs.getFirst().shape(), along, 0);
        for (Tensor input : inputs) {
            if (input.rank() != across.rank()
                    || !Shapes.with(input.shape(), along, 0).equals(across)) {
                throw new IllegalArgumentException(
                        "cat: shapes %s and %s differ outside dimension %d; make the others equal"
                                .formatted(inputs.getFirst().shape(), input.shape(), dim));
            }
        }
        long[] sizes = inputs.stream().mapToLong(input -> input.size(along)).toArray();
        return CAT.apply(
                call -> {
                    call.gradients(dy -> new ArrayList<>(split(dy.getFirst(), sizes, along)));
                    Handle out = joined(
                            CAT,
                            call,
                            sizes.length,
                            Shapes.with(across, along, Arrays.stream(sizes).sum()));
                    return fill(out, pieces(out.layout(), sizes, along), call);
                },
                inputs.toArray(Tensor[]::new));
    }

    public static Tensor stack(List<Tensor> inputs, int dim) {
        Shape each = first(STACK, inputs).shape();
        int along = Shapes.newDim("stack", each, dim);
        for (Tensor input : inputs) {
            if (!input.shape().equals(each)) {
                throw new IllegalArgumentException(
                        "stack: shapes %s and %s differ; make them equal, or use cat".formatted(each, input.shape()));
            }
        }
        int count = inputs.size();
        return STACK.apply(
                call -> {
                    call.gradients(dy -> new ArrayList<>(unbind(dy.getFirst(), along)));
                    Handle out = joined(STACK, call, count, Shapes.splice(each, along, along, count));
                    return fill(out, slices(out.layout(), along), call);
                },
                inputs.toArray(Tensor[]::new));
    }

    private static Tensor first(Definition operation, List<Tensor> inputs) {
        if (inputs.isEmpty()) {
            throw new IllegalArgumentException("%s: the list is empty; pass at least one tensor".formatted(operation));
        }
        return inputs.getFirst();
    }

    private static Handle joined(Definition operation, Call call, int count, Shape shape) {
        Tensor[] inputs = IntStream.range(0, count).mapToObj(call::argument).toArray(Tensor[]::new);
        boolean alike = Arrays.stream(inputs).allMatch(input -> input.dtype() == inputs[0].dtype());
        return Handle.empty(alike ? inputs[0].dtype() : Types.promoted(operation.name(), inputs), shape);
    }

    private static Tensor fill(Handle out, List<Layout> places, Call call) {
        for (int i = 0; i < places.size(); i++) {
            Copy.cast(Handle.of(call.argument(i)).operand(), out.operand().with(places.get(i)));
        }
        return out;
    }

    public static List<Tensor> splitEvenly(Tensor input, long size, int dim) {
        long length = input.size(Views.realDim("split", input, dim));
        if (size < 1 || Math.ceilDiv(length, size) > MAX_PIECES) {
            throw new IllegalArgumentException(
                    "split: cannot cut %d into pieces of %d; choose a size that gives 1 to %d"
                            .formatted(length, size, MAX_PIECES));
        }
        long[] sizes = LongStream.range(0, Math.max(Math.ceilDiv(length, size), 1))
                .map(piece -> Math.min(size, length - piece * size))
                .toArray();
        return split(input, sizes, dim);
    }

    public static List<Tensor> chunk(Tensor input, int count, int dim) {
        if (count < 1 || count > MAX_PIECES) {
            throw new IllegalArgumentException(
                    "chunk: cannot make %d chunks; ask for 1 to %d".formatted(count, MAX_PIECES));
        }
        long length = input.size(Views.realDim("chunk", input, dim));
        return length == 0 ? split(input, new long[count], dim) : splitEvenly(input, Math.ceilDiv(length, count), dim);
    }

    public static List<Tensor> split(Tensor input, long[] sizes, int dim) {
        int along = Views.realDim("split", input, dim);
        long length = input.size(along);
        if (Arrays.stream(sizes).anyMatch(size -> size < 0 || size > length)
                || Arrays.stream(sizes).sum() != length) {
            throw new IllegalArgumentException(
                    "split: sizes %s do not divide dimension %d of %s; they must add up to %d"
                            .formatted(Arrays.toString(sizes), dim, input.shape(), length));
        }
        return SPLIT.applyMany(
                call -> {
                    Handle x = Handle.of(call.argument(0));
                    call.gradients(dy -> Collections.singletonList(cat(dy, along)));
                    return pieces(x.layout(), sizes, along).stream()
                            .<Tensor>map(x::view)
                            .toList();
                },
                input);
    }

    public static List<Tensor> unbind(Tensor input, int dim) {
        int along = Views.realDim("unbind", input, dim);
        if (input.size(along) > MAX_PIECES) {
            throw new IllegalArgumentException(
                    "unbind: %d pieces are more than the limit of %d; select() those you need"
                            .formatted(input.size(along), MAX_PIECES));
        }
        return UNBIND.applyMany(
                call -> {
                    Handle x = Handle.of(call.argument(0));
                    Layout layout = x.layout();
                    call.gradients(dy -> Collections.singletonList(stackedAs(layout, dy, along)));
                    return slices(layout, along).stream().<Tensor>map(x::view).toList();
                },
                input);
    }

    /** Stacks gradients in the memory order of the tensor that they belong to, so that undoing its views copies nothing. */
    private static Tensor stackedAs(Layout original, List<Tensor> gradients, int dim) {
        DType dtype =
                gradients.stream().map(Tensor::dtype).reduce(Promotion::of).orElseThrow();
        Handle out = Views.emptyInOrder(dtype, original.shape(), original.memoryOrder());
        List<Layout> places = slices(out.layout(), dim);
        for (int i = 0; i < places.size(); i++) {
            Copy.cast(Handle.of(gradients.get(i)).operand(), out.operand().with(places.get(i)));
        }
        return out;
    }

    private static List<Layout> pieces(Layout whole, long[] sizes, int dim) {
        List<Layout> pieces = new ArrayList<>();
        long start = 0;
        for (long size : sizes) {
            pieces.add(whole.slice(dim, start, size, 1));
            start += size;
        }
        return pieces;
    }

    private static List<Layout> slices(Layout whole, int dim) {
        return LongStream.range(0, whole.size(dim))
                .mapToObj(index -> Views.selected(whole, dim, index))
                .toList();
    }

    public static Tensor pad(Tensor input, long[] widths, double value) {
        if (widths.length % 2 != 0
                || widths.length > 2 * input.rank()
                || Arrays.stream(widths).anyMatch(width -> width < 0 || width > 1L << 48)) {
            throw new IllegalArgumentException(("pad: widths %s do not fit shape %s; give a pair of sizes, 0 or more,"
                            + " for each padded dimension, the last one first")
                    .formatted(Arrays.toString(widths), input.shape()));
        }
        Shape inner = input.shape();
        long[] sizes = inner.toArray();
        long[] margins = widths.clone();
        for (int i = 0; i < margins.length; i++) {
            sizes[sizes.length - 1 - i / 2] += margins[i];
        }
        return PAD.apply(
                call -> {
                    Handle x = Handle.of(call.argument(0));
                    call.gradient(
                            0, dy -> Handle.of(dy).view(interior(Handle.of(dy).layout(), inner, margins)));
                    Handle out = Factories.full(value, x.dtype(), Shape.of(sizes));
                    Copy.cast(x.operand(), out.operand().with(interior(out.layout(), inner, margins)));
                    return out;
                },
                input);
    }

    private static Layout interior(Layout padded, Shape inner, long[] margins) {
        Layout layout = padded;
        for (int i = 0; i < margins.length; i += 2) {
            int dim = inner.rank() - 1 - i / 2;
            layout = layout.slice(dim, margins[i], inner.size(dim), 1);
        }
        return layout;
    }

    public static Tensor repeat(Tensor input, long... times) {
        if (times.length < input.rank() || Arrays.stream(times).anyMatch(count -> count < 0)) {
            throw new IllegalArgumentException(
                    "repeat: counts %s do not fit shape %s; give one of 0 or more for each dimension"
                            .formatted(Arrays.toString(times), input.shape()));
        }
        return REPEAT.compose(
                call -> {
                    Tensor x = call.argument(0);
                    for (int back = times.length; back > 0; back--) {
                        x = x.rank() < back
                                ? x.reshape(Shapes.splice(x.shape(), 0, 0, ones(back - x.rank()))
                                        .toArray())
                                : x;
                        int dim = x.rank() - back;
                        Tensor stacked = x.unsqueeze(dim);
                        x = stacked.expand(Shapes.with(stacked.shape(), dim, times[times.length - back])
                                        .toArray())
                                .flatten(dim, dim + 1);
                    }
                    return x.copy();
                },
                input);
    }

    private static long[] ones(int count) {
        return LongStream.generate(() -> 1).limit(count).toArray();
    }
}
