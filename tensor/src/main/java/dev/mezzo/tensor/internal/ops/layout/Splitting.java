package dev.mezzo.tensor.internal.ops.layout;

import dev.mezzo.core.DType;
import dev.mezzo.core.internal.Layout;
import dev.mezzo.core.internal.Promotion;
import dev.mezzo.kernels.internal.cast.Copy;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.handle.Handle;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.stream.LongStream;

/** Operations that take a tensor apart into views. */
public final class Splitting {
    /** The most pieces that a tensor is taken apart into, since each is a Java object. */
    private static final int MAX_PIECES = 1 << 22;

    private static final Definition SPLIT = Definition.view("split");
    private static final Definition UNBIND = Definition.view("unbind");

    private Splitting() {}

    public static List<Tensor> splitEvenly(Tensor input, long size, int dim) {
        long length = input.size(Dims.resolve("split", input, dim));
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
        long length = input.size(Dims.resolve("chunk", input, dim));
        return length == 0 ? split(input, new long[count], dim) : splitEvenly(input, Math.ceilDiv(length, count), dim);
    }

    public static List<Tensor> split(Tensor input, long[] sizes, int dim) {
        int along = Dims.resolve("split", input, dim);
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
                    call.gradients(dy -> Collections.singletonList(Joining.cat(dy, along)));
                    return pieces(x.layout(), sizes, along).stream()
                            .<Tensor>map(x::view)
                            .toList();
                },
                input);
    }

    public static List<Tensor> unbind(Tensor input, int dim) {
        int along = Dims.resolve("unbind", input, dim);
        if (input.size(along) > MAX_PIECES) {
            throw new IllegalArgumentException(
                    "unbind: %d pieces are more than the limit of %d; select() those you need"
                            .formatted(input.size(along), MAX_PIECES));
        }
        return UNBIND.applyMany(
                call -> {
                    Handle x = Handle.of(call.argument(0));
                    Layout layout = x.layout();
                    call.gradients(dy -> Collections.singletonList(
                            Autograd.isOn() ? Joining.stack(dy, along) : stackedAs(layout, dy, along)));
                    return slices(layout, along).stream().<Tensor>map(x::view).toList();
                },
                input);
    }

    /** Stacks gradients in the memory order of the tensor that they belong to, so that undoing its views copies nothing. */
    private static Tensor stackedAs(Layout original, List<Tensor> gradients, int dim) {
        DType dtype =
                gradients.stream().map(Tensor::dtype).reduce(Promotion::of).orElseThrow();
        Handle out = Handle.empty(dtype, dtype, Layout.inOrder(original.shape(), original.memoryOrder()));
        List<Layout> places = slices(out.layout(), dim);
        for (int i = 0; i < places.size(); i++) {
            Copy.cast(Handle.of(gradients.get(i)).operand(), out.operand().with(places.get(i)));
        }
        return out;
    }

    static List<Layout> pieces(Layout whole, long[] sizes, int dim) {
        List<Layout> pieces = new ArrayList<>();
        long start = 0;
        for (long size : sizes) {
            pieces.add(whole.slice(dim, start, size, 1));
            start += size;
        }
        return pieces;
    }

    static List<Layout> slices(Layout whole, int dim) {
        return LongStream.range(0, whole.size(dim))
                .mapToObj(index -> Views.selected(whole, dim, index))
                .toList();
    }
}
