package dev.mezzo.tensor.internal.ops.pointwise;

import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.core.internal.FloatFormat;
import dev.mezzo.core.internal.Promotion;
import dev.mezzo.core.internal.Shapes;
import dev.mezzo.kernels.internal.cast.Copy;
import dev.mezzo.kernels.internal.pointwise.Formula;
import dev.mezzo.tensor.Operation.Call;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.fusion.Computation;
import dev.mezzo.tensor.internal.fusion.Pointwise;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Numbers;
import dev.mezzo.tensor.internal.handle.Types;
import java.util.function.BiConsumer;

/** Operations that write into their first argument and return it. Autograd does not record them. */
public final class InPlace {
    private static final Definition ADD = Definition.inPlace("addInPlace");
    private static final Definition SUB = Definition.inPlace("subInPlace");
    private static final Definition MUL = Definition.inPlace("mulInPlace");
    private static final Definition DIV = Definition.inPlace("divInPlace");
    private static final Definition CLAMP = Definition.inPlace("clampInPlace");
    private static final Definition COPY = Definition.inPlace("copyInPlace");
    private static final Definition FILL = Definition.inPlace("fillInPlace");

    private InPlace() {}

    public static Tensor add(Tensor target, Tensor other) {
        return update(ADD, Formula.ADD, target, other);
    }

    public static Tensor sub(Tensor target, Tensor other) {
        Arithmetic.requireDifference(SUB, target, other);
        return update(SUB, Formula.SUB, target, other);
    }

    public static Tensor mul(Tensor target, Tensor other) {
        return update(MUL, Formula.MUL, target, other);
    }

    public static Tensor div(Tensor target, Tensor other) {
        return update(DIV, Formula.DIV, target, other);
    }

    public static Tensor addScaled(Tensor target, Tensor other, Tensor factor) {
        return write(
                ADD,
                (call, out) -> {
                    Handle source = source(ADD, call, out);
                    DType arithmetic = fitting(ADD, Types.promoted(ADD.name(), out, source, call.argument(2)), out);
                    Formulas.into(out, Formula.MUL_ADD, arithmetic, source, call.argument(2), out);
                },
                target,
                other,
                factor);
    }

    public static Tensor clamp(Tensor target, Tensor min, Tensor max) {
        return write(
                CLAMP,
                (call, out) -> {
                    DType arithmetic = fitting(CLAMP, Types.promoted(CLAMP.name(), out, call.argument(1)), out);
                    Formulas.into(out, Formula.CLAMP, arithmetic, out, call.argument(1), call.argument(2));
                },
                target,
                min,
                max);
    }

    public static Tensor copy(Tensor target, Tensor source) {
        return assign(COPY, target, source);
    }

    /** Frees {@code value}. */
    public static Tensor fill(Tensor target, Handle value) {
        return Formulas.withOperand(target, value.asNumber(), (x, number) -> assign(FILL, x, number));
    }

    private static Tensor assign(Definition operation, Tensor target, Tensor source) {
        return write(
                operation,
                (call, out) -> Pointwise.into(out, Computation.cast(), source(operation, call, out)),
                target,
                source);
    }

    private static Tensor update(Definition operation, Formula formula, Tensor target, Tensor other) {
        return write(
                operation,
                (call, out) -> {
                    Handle source = source(operation, call, out);
                    String name = operation.name();
                    DType result = formula == Formula.DIV
                            ? Types.floating(name, out, source)
                            : Types.promoted(name, out, source);
                    Formulas.into(out, formula, fitting(operation, result, out), out, source);
                },
                target,
                other);
    }

    private static Tensor write(Definition operation, BiConsumer<Call, Handle> change, Tensor... arguments) {
        operation
                .apply(
                        call -> {
                            Handle out = Handle.of(call.argument(0));
                            if (out.layout().overlapsItself() || out.isRecast()) {
                                throw new IllegalArgumentException(
                                        "%s: the tensor of shape %s is expanded or recast, so its elements are not its own; copy() it first"
                                                .formatted(operation, out.shape()));
                            }
                            if (arguments[0].nominalDtype() != out.dtype()
                                    && Numbers.anyLostIn(out.dtype(), arguments)) {
                                changeWithoutLosingNumbers(call, out, change);
                            } else {
                                change.accept(call, out);
                            }
                            out.storage().markChanged();
                            return out;
                        },
                        arguments)
                .free();
        return arguments[0];
    }

    /** A tensor that autocast lowered cannot widen where it stands, so its values stop short of infinity, 1 and 0. */
    private static void changeWithoutLosingNumbers(Call call, Handle out, BiConsumer<Call, Handle> change) {
        Handle wide = out.copy(DType.F32);
        change.accept(call, wide);
        double least = FloatFormat.of(out.dtype()).decode(1);
        Tensor raised =
                Tensor.where(wide.abs().lt(least).logicalAnd(wide), wide.sign().mul(least), wide);
        Copy.cast(Handle.of(raised).operand(), out.target(), Rounding.TOWARD_ZERO);
    }

    /** Returns the second argument, copied if writing the target could change it before it is read. */
    private static Handle source(Definition operation, Call call, Handle target) {
        Handle source = Handle.of(call.argument(1));
        Shapes.requireBroadcastsTo(operation.name(), source.shape(), target.shape());
        boolean clashes =
                source.storage() == target.storage() && !source.layout().sameElementsAs(target.layout());
        return clashes ? source.copy(source.dtype()) : source;
    }

    private static DType fitting(Definition operation, DType result, Handle target) {
        if (Promotion.category(result) > Promotion.category(target.dtype())) {
            throw new IllegalArgumentException(
                    "%s: a %s result does not fit the %s target; use the form without InPlace"
                            .formatted(operation, result, target.dtype()));
        }
        return result;
    }
}
