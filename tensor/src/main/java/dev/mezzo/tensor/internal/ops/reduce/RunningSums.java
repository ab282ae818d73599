package dev.mezzo.tensor.internal.ops.reduce;

import static dev.mezzo.tensor.internal.ops.layout.Views.lastFor;

import dev.mezzo.core.DType;
import dev.mezzo.core.internal.Shapes;
import dev.mezzo.kernels.internal.reduce.Scan;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Types;

/** Sums of all the elements so far along a dimension. */
public final class RunningSums {
    private static final Definition CUMSUM = Definition.promoting("cumsum");

    private RunningSums() {}

    public static Tensor cumsum(Tensor input, int dim) {
        int along = Shapes.dim("cumsum", input.shape(), dim);
        return CUMSUM.apply(
                call -> {
                    Tensor x = call.argument(0);
                    DType dtype = Types.promoted("cumsum", x);
                    call.gradient(0, dy -> dy.flip(along).cumsum(along).flip(along));
                    Handle out = Handle.empty(dtype.isFloating() ? dtype : DType.I64, x.shape());
                    Scan.cumulate(
                            lastFor(x, along).operand(), lastFor(out, along).operand(), true);
                    return out;
                },
                input);
    }
}
