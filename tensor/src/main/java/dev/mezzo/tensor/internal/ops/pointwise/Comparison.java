package dev.mezzo.tensor.internal.ops.pointwise;

import static dev.mezzo.tensor.internal.ops.pointwise.Formulas.map;

import dev.mezzo.core.DType;
import dev.mezzo.core.internal.Shapes;
import dev.mezzo.kernels.internal.pointwise.Formula;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.handle.Types;
import dev.mezzo.tensor.internal.ops.layout.Casting;
import java.util.function.BinaryOperator;

/** Elementwise operations that give booleans: comparisons, and logic, to which any value but zero is true. */
public final class Comparison {
    public static final Comparison EQ = ordering("eq", Formula.EQUAL, false);
    public static final Comparison NE = ordering("ne", Formula.NOT_EQUAL, false);
    public static final Comparison GT = ordering("gt", Formula.GREATER, false);
    public static final Comparison GE = ordering("ge", Formula.AT_LEAST, false);
    public static final Comparison LT = ordering("lt", Formula.GREATER, true);
    public static final Comparison LE = ordering("le", Formula.AT_LEAST, true);
    public static final Comparison AND = logic("logicalAnd", Formula.AND);
    public static final Comparison OR = logic("logicalOr", Formula.OR);
    public static final Comparison XOR = logic("logicalXor", Formula.XOR);

    private static final Definition NOT = Definition.promoting("logicalNot");
    private static final Definition IS_NAN = Definition.promoting("isNaN");
    private static final Definition IS_FINITE = Definition.promoting("isFinite");

    private final Definition operation;
    private final BinaryOperator<Tensor> test;

    private Comparison(Definition operation, BinaryOperator<Tensor> test) {
        this.operation = operation;
        this.test = test;
    }

    private static Comparison ordering(String name, Formula formula, boolean swapped) {
        Definition operation = Definition.promoting(name);
        return new Comparison(operation, (a, b) -> {
            // Checked before the swap, so that an error names the shapes in the caller's order.
            Shapes.broadcast(name, a.shape(), b.shape());
            return map(operation, formula, Types.promoted(name, a, b), DType.BOOL, swapped ? b : a, swapped ? a : b);
        });
    }

    private static Comparison logic(String name, Formula formula) {
        Definition operation = Definition.promoting(name);
        return new Comparison(
                operation,
                (a, b) -> map(operation, formula, DType.BOOL, DType.BOOL, a.to(DType.BOOL), b.to(DType.BOOL)));
    }

    public Tensor apply(Tensor left, Tensor right) {
        return operation.apply(call -> test.apply(call.argument(0), call.argument(1)), left, right);
    }

    public static Tensor not(Tensor input) {
        return NOT.apply(
                call -> map(
                        NOT,
                        Formula.NOT,
                        DType.BOOL,
                        DType.BOOL,
                        call.argument(0).to(DType.BOOL)),
                input);
    }

    public static Tensor isNaN(Tensor input) {
        return IS_NAN.apply(
                call -> {
                    Tensor x = Casting.widened(call.argument(0));
                    return x.ne(x);
                },
                input);
    }

    public static Tensor isFinite(Tensor input) {
        return IS_FINITE.apply(
                call -> map(
                        IS_FINITE,
                        Formula.IS_FINITE,
                        input.dtype() == DType.F64 ? DType.F64 : DType.F32,
                        DType.BOOL,
                        call.argument(0)),
                input);
    }
}
