package dev.mezzo.tensor.internal.ops.pointwise;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Shapes;
import dev.mezzo.kernels.internal.pointwise.Formula;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.fusion.Computation;
import dev.mezzo.tensor.internal.fusion.Pointwise;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Types;
import dev.mezzo.tensor.internal.ops.layout.Factories;
import java.util.function.BinaryOperator;

/** Runs elementwise formulas for forwards and gradients, on handles that the running operation holds. */
public final class Formulas {
    private Formulas() {}

    /** Applies a formula in the promoted dtype of its inputs. */
    public static Handle map(Definition operation, Formula formula, Tensor... inputs) {
        DType dtype = Types.promoted(operation.name(), inputs);
        return map(operation, formula, dtype, dtype, inputs);
    }

    public static Handle map(Definition operation, Formula formula, DType arithmetic, DType result, Tensor... inputs) {
        Shape shape = inputs[0].shape();
        for (int i = 1; i < inputs.length; i++) {
            shape = Shapes.broadcast(operation.name(), shape, inputs[i].shape());
        }
        return Pointwise.of(new Computation(formula, arithmetic), result, shape, inputs);
    }

    static void into(Handle out, Formula formula, DType arithmetic, Tensor... inputs) {
        Pointwise.into(out, new Computation(formula, arithmetic), inputs);
    }

    /** Returns a Java number as an operand beside {@code other}: f32, or f64 beside f64, and never half. */
    public static Handle number(double value, Tensor other) {
        return Factories.scalar(value, other.dtype() == DType.F64 ? DType.F64 : DType.F32)
                .asNumber();
    }

    public static Tensor withNumber(Tensor tensor, double value, BinaryOperator<Tensor> operation) {
        return withOperand(tensor, number(value, tensor), operation);
    }

    public static Tensor withNumber(Tensor tensor, long value, BinaryOperator<Tensor> operation) {
        return withOperand(tensor, Factories.scalar(value, DType.I64).asNumber(), operation);
    }

    static Tensor withOperand(Tensor tensor, Handle number, BinaryOperator<Tensor> operation) {
        try {
            return operation.apply(tensor, number);
        } finally {
            number.free();
        }
    }

    /** Returns the largest normal power of two not above each magnitude, or 1 for zero, infinity and NaN. */
    public static Tensor binade(Tensor x) {
        return of(Formula.BINADE, x);
    }

    /** Applies a formula in the dtype of its first input, to whose shape the others broadcast. */
    public static Tensor of(Formula formula, Tensor... inputs) {
        DType dtype = inputs[0].dtype();
        return Pointwise.of(new Computation(formula, dtype), dtype, inputs[0].shape(), inputs);
    }

    /** Multiplies a temporary of a gradient rule, in place unless that is being recorded. */
    public static Tensor times(Tensor temporary, Tensor factor) {
        return Autograd.isOn() ? temporary.mul(factor) : temporary.mulInPlace(factor);
    }
}
