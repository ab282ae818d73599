package dev.mezzo.tensor.internal.ops.reduce;

import static dev.mezzo.tensor.internal.ops.layout.Dims.batchOf;
import static dev.mezzo.tensor.internal.ops.layout.Dims.withLast;
import static dev.mezzo.tensor.internal.ops.layout.Dims.withRank;
import static dev.mezzo.tensor.internal.ops.layout.Dims.withoutLast;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Promotion;
import dev.mezzo.core.internal.Shapes;
import dev.mezzo.kernels.internal.cast.Copy;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.matmul.Matmul;
import dev.mezzo.kernels.internal.panel.Int8Product;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Operation;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.autograd.Derivative;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.dispatch.Invocation;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Scope;
import dev.mezzo.tensor.internal.handle.Types;
import dev.mezzo.tensor.internal.ops.layout.Views;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Matrix products. */
public final class Products {
    private static final Definition MATMUL = Definition.product("matmul");

    private Products() {}

    public static Tensor matmul(Tensor left, Tensor right) {
        if (left.rank() == 0 || right.rank() == 0) {
            throw new IllegalArgumentException(
                    "matmul: shapes %s and %s include a scalar; use mul".formatted(left.shape(), right.shape()));
        }
        long inner = right.size(right.rank() == 1 ? 0 : -2);
        if (left.size(-1) != inner) {
            throw new IllegalArgumentException(
                    "matmul: inner sizes of %s and %s differ (%d vs %d); if the second is [out, in], pass its transpose(-2, -1)"
                            .formatted(left.shape(), right.shape(), left.size(-1), inner));
        }
        Shape leftShape = left.shape();
        Shape rightShape = right.shape();
        return MATMUL.apply(
                call -> {
                    // Vectors become matrices, and against a single matrix a batch of rows is one tall matrix.
                    Tensor b = rightShape.rank() == 1 ? call.argument(1).unsqueeze(1) : call.argument(1);
                    Tensor a = b.rank() == 2 || leftShape.rank() == 1 ? asRows(call.argument(0)) : call.argument(0);
                    boolean int8 = inIntegers(call, a, b);
                    Handle y = product(a, b, null, resultType(a, b), int8);
                    Shape full = y.shape();
                    Invocation.holding(call, 0, a);
                    Invocation.holding(call, 1, b);
                    call.gradient(
                            0,
                            dy -> gradient(
                                    Views.reshape(dy, full),
                                    b.transpose(-2, -1),
                                    a.shape(),
                                    leftShape,
                                    int8 && isSpread(dy)),
                            b);
                    call.gradient(
                            1,
                            dy -> gradient(
                                    a.transpose(-2, -1),
                                    Views.reshape(dy, full),
                                    b.shape(),
                                    rightShape,
                                    int8 && isSpread(dy)),
                            a);
                    Shape rows = b.rank() == 2
                            ? withoutLast(leftShape)
                            : Shapes.splice(full, full.rank() - (leftShape.rank() == 1 ? 2 : 1), full.rank());
                    return Views.reshaped(y, rightShape.rank() == 1 ? rows : withLast(rows, b.size(-1)));
                },
                left,
                right);
    }

    /** Returns the gradient of an operand. If that was broadcast, the products are summed before they are rounded. */
    private static Tensor gradient(Tensor a, Tensor b, Shape asMatrices, Shape asGiven, boolean int8) {
        if (Autograd.isOn()) {
            return Views.reshape(Derivative.sumTo(a.matmul(b), asMatrices), asGiven);
        }
        DType dtype = resultType(a, b);
        Shape batch = batch(a, b);
        if (batch.numel() == batchOf(asMatrices).numel()) {
            return Views.reshaped(product(a, b, null, dtype, int8), asGiven);
        }
        // A matrix that served many has one product for its gradient, with those many in the inner size.
        Shape own = withRank(batchOf(asMatrices), batch.rank());
        Tensor left = stackedRows(a.transpose(-2, -1), batch, own).transpose(-2, -1);
        return Views.reshaped(product(left, stackedRows(b, batch, own), null, dtype, int8), asGiven);
    }

    /** Moves the batch dimensions along which {@code own} was broadcast into the rows. */
    private static Tensor stackedRows(Tensor matrices, Shape batch, Shape own) {
        int rank = batch.rank();
        Tensor x = Views.reshape(matrices, withRank(matrices.shape(), rank + 2));
        int[] kept = IntStream.range(0, rank)
                .filter(dim -> own.size(dim) == batch.size(dim))
                .toArray();
        IntStream stacked = IntStream.range(0, rank + 2).filter(dim -> dim >= rank || own.size(dim) != batch.size(dim));
        Tensor ordered = x.permute(IntStream.concat(IntStream.of(kept), stacked).toArray());
        return ordered.flatten(kept.length, -2);
    }

    /** Tells whether autocast wants a product of these factors in int8, and if so notes that for the trace. */
    static boolean inIntegers(Operation.Call call, Tensor... factors) {
        Invocation own = (Invocation) call;
        if (own.inIntegers && Stream.of(factors).allMatch(factor -> Types.isRecastable(factor.dtype()))) {
            own.integerFactors = factors.length;
        }
        return own.integerFactors > 0;
    }

    /** fp8 operands take the other's dtype, or give f32. */
    static DType resultType(Tensor... operands) {
        DType dtype = DType.BOOL;
        for (Tensor operand : operands) {
            dtype = Promotion.of(dtype, operand.dtype());
        }
        return Promotion.isFloat8(dtype) ? DType.F32 : dtype;
    }

    /** Multiplies matrices whose batch dimensions broadcast, and whose inner sizes agree. */
    static Handle product(Tensor a, Tensor b, @Nullable Tensor bias, DType dtype, boolean int8) {
        Shape batch = batch(a, b);
        long inner = a.size(-1);
        Shape shape = withLast(batch, a.size(-2), b.size(-1));
        if (inner == 0 && bias == null) {
            return Handle.zeros(dtype, shape);
        }
        if (int8 && inner > Int8Product.MOST_TERMS) {
            long half = inner / 2;
            Tensor first = product(a.slice(-1, 0, half), b.slice(-2, 0, half), bias, DType.F32, true);
            return Handle.of(
                    first.add(product(a.slice(-1, half, inner), b.slice(-2, half, inner), null, DType.F32, true))
                            .to(dtype));
        }
        Handle out = Handle.empty(dtype, shape);
        Operand left = Handle.of(a).operand(withLast(batch, a.size(-2), inner));
        Operand right = Handle.of(b).operand(withLast(batch, inner, b.size(-1)));
        Operand addend = bias == null ? null : Handle.of(bias).operand();
        if (inner == 0 && bias != null) {
            Copy.cast(Handle.of(bias).operand(shape), out.operand());
        } else if (int8 && shape.numel() > 0 && Types.isRecastable(dtype)) {
            Int8Product.multiply(left, right, addend, out.operand());
        } else {
            Matmul.multiply(left, right, addend, out.operand());
        }
        return out;
    }

    static Tensor asRows(Tensor x) {
        Shape rows = Shape.of(withoutLast(x.shape()).numel(), x.size(-1));
        return Autograd.isOn() ? Views.reshape(x, rows) : Views.reshaped(Handle.of(x), rows);
    }

    private static Shape batch(Tensor a, Tensor b) {
        return Shapes.broadcast("matmul (batch dimensions)", batchOf(a.shape()), batchOf(b.shape()));
    }

    /**
     * Tells whether a gradient can stand 8 bits. In that of a cross entropy, one element has half of a row's squares or more, and the
     * many small ones would all round to zero. Some rows stand for all.
     */
    static boolean isSpread(Tensor gradient) {
        try (var _ = Scope.open()) {
            Tensor rows = asRows(gradient);
            Tensor squares = rows.slice(0, 0, rows.size(0), Math.max(rows.size(0) / 16, 1))
                    .to(DType.F64)
                    .pow(2);
            return squares.numel() == 0
                    || squares.max(1).sum().item() <= 0.4 * squares.sum().item();
        }
    }
}
