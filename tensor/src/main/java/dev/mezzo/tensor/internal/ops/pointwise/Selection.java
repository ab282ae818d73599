package dev.mezzo.tensor.internal.ops.pointwise;

import static dev.mezzo.tensor.internal.ops.pointwise.Formulas.map;
import static dev.mezzo.tensor.internal.ops.pointwise.Formulas.number;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.internal.cast.Fill;
import dev.mezzo.kernels.internal.pointwise.Formula;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Types;
import dev.mezzo.tensor.internal.ops.layout.Factories;

/** Operations that keep some elements and replace the others. */
public final class Selection {
    private static final Definition WHERE = Definition.promoting("where");
    private static final Definition MASKED_FILL = Definition.typedByFirst(1, "maskedFill");
    private static final Definition CLAMP = Definition.promoting("clamp");
    private static final Definition TRIL = Definition.promoting("tril");
    private static final Definition TRIU = Definition.promoting("triu");

    private Selection() {}

    public static Tensor where(Tensor condition, Tensor whenTrue, Tensor whenFalse) {
        Types.requireBool("where", condition);
        return WHERE.apply(
                call -> {
                    Tensor chosen = call.argument(0);
                    Tensor a = call.argument(1);
                    Tensor b = call.argument(2);
                    call.gradient(1, dy -> keep(dy, chosen), chosen);
                    call.gradient(2, dy -> dy.maskedFill(chosen, 0), chosen);
                    DType dtype = Types.promoted("where", a, b);
                    return map(WHERE, Formula.WHERE, dtype, dtype, chosen, a, b);
                },
                condition,
                whenTrue,
                whenFalse);
    }

    /** Returns {@code x} where the mask is true, and zero elsewhere, even in place of NaN. */
    public static Tensor keep(Tensor x, Tensor mask) {
        return Autograd.isOn()
                ? x.maskedFill(mask.logicalNot(), 0)
                : map(WHERE, Formula.WHERE, x.dtype(), x.dtype(), mask, x, number(0, x));
    }

    /** An integer tensor takes the value by a cast of its own, since f32 would round it. */
    public static Tensor maskedFill(Tensor input, Tensor mask, double value) {
        Handle number = input.dtype().isFloating()
                ? number(value, input)
                : Factories.scalar(value, input.dtype()).asNumber();
        return Formulas.withOperand(input, number, (x, filler) -> maskedFill(x, mask, filler));
    }

    public static Tensor maskedFill(Tensor input, Tensor mask, Tensor value) {
        Types.requireBool("maskedFill", mask);
        return MASKED_FILL.apply(
                call -> {
                    Tensor x = call.argument(0);
                    Tensor filled = call.argument(1);
                    call.gradient(0, dy -> dy.maskedFill(filled, 0), filled);
                    DType dtype = Types.promoted("maskedFill", x);
                    return map(MASKED_FILL, Formula.WHERE, dtype, dtype, filled, call.argument(2), x);
                },
                input,
                mask,
                value);
    }

    /** The bounds are numbers. */
    public static Tensor clamp(Tensor input, Tensor min, Tensor max) {
        return CLAMP.apply(
                call -> {
                    Tensor x = call.argument(0);
                    Tensor low = call.argument(1);
                    Tensor high = call.argument(2);
                    Tensor y = map(CLAMP, Formula.CLAMP, x, low, high);
                    // The result tells as much, unless a bound was rounded, and the next operation is likely to save it
                    // too.
                    Tensor used = call.needsGradient(0) && holdsExactly(y.dtype(), low) && holdsExactly(y.dtype(), high)
                            ? y
                            : x;
                    call.gradient(
                            0,
                            dy -> keep(dy, map(CLAMP, Formula.BETWEEN, used.dtype(), DType.BOOL, used, low, high)),
                            used,
                            low,
                            high);
                    return y;
                },
                input,
                min,
                max);
    }

    private static boolean holdsExactly(DType dtype, Tensor number) {
        return number.dtype() == dtype || number.to(dtype).item() == number.item();
    }

    public static Tensor triangle(Tensor input, long diagonal, boolean lower) {
        Definition operation = lower ? TRIL : TRIU;
        if (input.rank() < 2) {
            throw new IllegalArgumentException(
                    "%s: shape %s holds no matrix; pass two dimensions or more".formatted(operation, input.shape()));
        }
        return operation.apply(
                call -> {
                    Tensor x = call.argument(0);
                    call.gradient(0, dy -> triangle(dy, diagonal, lower));
                    Types.promoted(operation.name(), x);
                    if (x.numel() == 0) {
                        return x;
                    }
                    Handle out = Handle.of(x).copy(x.dtype());
                    Fill.zeroTriangle(out.operand(), Math.clamp(diagonal, -x.size(-2), x.size(-1)), lower);
                    return out;
                },
                input);
    }
}
