package dev.mezzo.tensor.internal.ops.nn;

import static dev.mezzo.tensor.internal.ops.layout.Views.lastFor;

import dev.mezzo.core.DType;
import dev.mezzo.core.internal.Shapes;
import dev.mezzo.kernels.internal.nn.Softmax;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Types;

/** Softmax and its logarithm. The kernels are f32; f64 is composed from other operations. */
public final class Softmaxes {
    private static final Definition SOFTMAX = Definition.promoting("softmax").approximable();
    private static final Definition LOG_SOFTMAX = Definition.promoting("logSoftmax");

    private Softmaxes() {}

    public static Tensor apply(Tensor input, int dim, boolean logarithmic) {
        Definition operation = logarithmic ? LOG_SOFTMAX : SOFTMAX;
        int along = Shapes.dim(operation.name(), input.shape(), dim);
        if (Types.requireFloating(operation.name(), input) == DType.F64 && input.numel() > 0) {
            return operation.compose(
                    call -> {
                        Tensor shifted =
                                call.argument(0).sub(call.argument(0).detach().max(along, true));
                        Tensor powers = shifted.exp();
                        return logarithmic
                                ? shifted.sub(powers.sum(along, true).log())
                                : powers.div(powers.sum(along, true));
                    },
                    input);
        }
        return operation.apply(
                call -> {
                    Tensor x = call.argument(0);
                    Handle y = Handle.empty(x.dtype(), x.shape());
                    Softmax.forward(
                            lastFor(x, along).operand(), lastFor(y, along).operand(), logarithmic);
                    call.gradient(
                            0,
                            dy -> {
                                if (Autograd.isOn()) {
                                    return logarithmic
                                            ? dy.sub(y.exp().mul(dy.sum(along, true)))
                                            : y.mul(dy.sub(dy.mul(y).sum(along, true)));
                                }
                                Handle dx = Handle.empty(dy.dtype(), dy.shape());
                                Softmax.backward(
                                        lastFor(dy, along).operand(),
                                        lastFor(y, along).operand(),
                                        lastFor(dx, along).operand(),
                                        logarithmic);
                                return dx;
                            },
                            y);
                    return y;
                },
                input);
    }
}
