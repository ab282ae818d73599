package dev.mezzo.tensor.internal.ops.layout;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Layout;
import dev.mezzo.core.internal.Shapes;
import dev.mezzo.kernels.internal.cast.Copy;
import dev.mezzo.tensor.Operation.Call;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Types;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;

/** Operations that join tensors into a new one. */
public final class Joining {
    private static final Definition CAT = Definition.promoting("cat");
    private static final Definition STACK = Definition.promoting("stack");

    private Joining() {}

    public static Tensor cat(List<Tensor> inputs, int dim) {
        int along = Dims.resolve("cat", first(CAT, inputs), dim);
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
                    call.gradients(dy -> new ArrayList<>(Splitting.split(dy.getFirst(), sizes, along)));
                    Handle out = joined(
                            CAT,
                            call,
                            sizes.length,
                            Shapes.with(across, along, Arrays.stream(sizes).sum()));
                    return fill(out, Splitting.pieces(out.layout(), sizes, along), call);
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
                    call.gradients(dy -> new ArrayList<>(Splitting.unbind(dy.getFirst(), along)));
                    Handle out = joined(STACK, call, count, Shapes.splice(each, along, along, count));
                    return fill(out, Splitting.slices(out.layout(), along), call);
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
        DType dtype = alike ? inputs[0].dtype() : Types.promoted(operation.name(), inputs);
        Layout first = Handle.of(inputs[0]).layout();
        // Images stay as convolutions wrote them.
        boolean keepsOrder = first.rank() == shape.rank()
                && Arrays.stream(inputs)
                        .allMatch(input -> Handle.of(input).layout().hasChannelsLast());
        return Handle.empty(dtype, dtype, keepsOrder ? first.orderFor(shape) : Layout.contiguous(shape));
    }

    private static Tensor fill(Handle out, List<Layout> places, Call call) {
        for (int i = 0; i < places.size(); i++) {
            Copy.cast(Handle.of(call.argument(i)).operand(), out.operand().with(places.get(i)));
        }
        return out;
    }
}
