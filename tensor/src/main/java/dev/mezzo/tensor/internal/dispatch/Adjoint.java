package dev.mezzo.tensor.internal.dispatch;

import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.Modes;
import dev.mezzo.tensor.spi.OperationInfo;
import java.util.function.UnaryOperator;

/** A gradient that a kernel works out, and that is linear in the gradient of the result. */
public final class Adjoint {
    private static final Definition ADJOINT = Definition.unlisted("adjoint", OperationInfo.Kind.COMPUTING);

    private Adjoint() {}

    /** Returns a rule that runs the kernel, and whose own gradient is the kernel's transpose. */
    public static UnaryOperator<Tensor> of(UnaryOperator<Tensor> kernel, UnaryOperator<Tensor> transpose) {
        return gradient -> !Modes.RECORDING.get()
                ? kernel.apply(gradient)
                : ADJOINT.apply(
                        call -> {
                            call.gradient(0, of(transpose, kernel));
                            return kernel.apply(call.argument(0));
                        },
                        gradient);
    }
}
