package dev.mezzo.tensor.internal.ops.reduce;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Shapes;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.reduce.Nonzero;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Types;

/** Operations whose result has as many elements as a mask has true ones. */
public final class Searches {
    private static final Definition NONZERO = Definition.promoting("nonzero");
    private static final Definition MASKED_SELECT = Definition.typedByFirst(1, "maskedSelect");

    private Searches() {}

    public static Tensor nonzero(Tensor input) {
        return NONZERO.apply(call -> coordinates(call.argument(0), input.shape()), input);
    }

    public static Tensor maskedSelect(Tensor input, Tensor mask) {
        Types.requireBool("maskedSelect", mask);
        long[] shape =
                Shapes.broadcast("maskedSelect", input.shape(), mask.shape()).toArray();
        return MASKED_SELECT.compose(
                call -> call.argument(0)
                        .expand(shape)
                        .flatten()
                        .gather(0, positions(call.argument(1).expand(shape))),
                input,
                mask);
    }

    private static Tensor positions(Tensor x) {
        return coordinates(x, Shape.of(x.numel())).flatten();
    }

    private static Tensor coordinates(Tensor x, Shape shape) {
        // A copy, so that the count still holds if another thread writes to the original.
        Operand mask = Handle.of(x).copy(DType.BOOL).operand();
        Handle out = Handle.empty(DType.I64, Shape.of(Nonzero.count(mask), shape.rank()));
        Nonzero.coordinates(mask, shape, out.operand());
        return out;
    }
}
