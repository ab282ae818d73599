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
import dev.mezzo.kernels.internal.matmul.Matmul;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Types;
import dev.mezzo.tensor.internal.ops.layout.Scaled;
import dev.mezzo.tensor.internal.ops.layout.Views;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Matrix products. */
public final class Products {
    private static final Definition MATMUL = Definition.promoting("matmul").approximable();
    private static final Definition LINEAR = Definition.promoting("linear").approximable();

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
                    Handle y = product(a, b, null, resultType(a, b));
                    Shape full = y.shape();
                    call.gradient(
                            0, dy -> gradient(Views.reshape(dy, full), b.transpose(-2, -1), a.shape(), leftShape), b);
                    call.gradient(
                            1, dy -> gradient(a.transpose(-2, -1), Views.reshape(dy, full), b.shape(), rightShape), a);
                    Shape rows = b.rank() == 2
                            ? withoutLast(leftShape)
                            : Shapes.splice(full, full.rank() - (leftShape.rank() == 1 ? 2 : 1), full.rank());
                    return Views.reshaped(y, rightShape.rank() == 1 ? rows : withLast(rows, b.size(-1)));
                },
                left,
                right);
    }

    /** Returns the gradient of an operand. If that was broadcast, the products are summed before they are rounded. */
    private static Tensor gradient(Tensor a, Tensor b, Shape asMatrices, Shape asGiven) {
        DType dtype = resultType(a, b);
        Shape batch = batch(a, b);
        if (batch.numel() == batchOf(asMatrices).numel()) {
            return Views.reshaped(product(a, b, null, dtype), asGiven);
        }
        // A matrix that served many has one product for its gradient, with those many in the inner size.
        Shape own = withRank(batchOf(asMatrices), batch.rank());
        Tensor left = stackedRows(a.transpose(-2, -1), batch, own).transpose(-2, -1);
        return Views.reshaped(product(left, stackedRows(b, batch, own), null, dtype), asGiven);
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

    private static void requireFit(Shape input, Shape weight, @Nullable Tensor bias) {
        if (weight.rank() != 2 || input.rank() == 0 || input.size(-1) != weight.size(1)) {
            throw new IllegalArgumentException(
                    "linear: an input of shape %s does not fit a weight of shape %s; they must be [.., in] and [out, in]"
                            .formatted(input, weight));
        }
        if (bias != null && !bias.shape().equals(Shape.of(weight.size(0)))) {
            throw new IllegalArgumentException("linear: the bias has shape %s; a weight of shape %s needs [%d]"
                    .formatted(bias.shape(), weight, weight.size(0)));
        }
    }

    /** The weight is no argument, so autocast leaves it alone, and the input and the bias decide the result's dtype. */
    public static Tensor linear(Tensor input, Scaled weight, @Nullable Tensor bias) {
        Shape shape = input.shape();
        Shape sizes = weight.blocks().shape();
        requireFit(shape, sizes, bias);
        Tensor[] arguments = bias == null ? new Tensor[] {input} : new Tensor[] {input, bias};
        if (!Types.isRecastable(resultType(arguments)) || !input.dtype().isFloating()) {
            throw new IllegalArgumentException(
                    "linear: a scaled weight needs F32, BF16 or F16 beside it, and the input is %s%s; cast them"
                            .formatted(input.dtype(), bias == null ? "" : " and the bias " + bias.dtype()));
        }
        return LINEAR.apply(
                call -> {
                    Tensor x = asRows(call.argument(0));
                    Scaled w = weight.pin("linear");
                    Tensor b = bias == null ? null : call.argument(1);
                    call.gradient(
                            0, dy -> Views.reshaped(product(asRows(dy), w, false, null), shape), w.codes(), w.scales());
                    if (b != null) {
                        call.gradient(1, dy -> dy);
                    }
                    return Views.reshaped(product(x, w, true, b), withLast(withoutLast(shape), sizes.size(0)));
                },
                arguments);
    }

    private static Handle product(Tensor a, Scaled b, boolean transposed, @Nullable Tensor bias) {
        DType dtype = bias == null ? resultType(a) : resultType(a, bias);
        Shape sizes = b.blocks().shape();
        if (a.numel() == 0 || sizes.numel() == 0) {
            return product(
                    a,
                    Handle.zeros(dtype, Shapes.SCALAR).expand(a.size(1), sizes.size(transposed ? 0 : 1)),
                    bias,
                    dtype);
        }
        Handle out = Handle.empty(dtype, Shape.of(a.size(0), sizes.size(transposed ? 0 : 1)));
        Matmul.multiply(
                Handle.of(a).operand(),
                b.matrix(),
                transposed,
                bias == null ? null : Handle.of(bias).operand(),
                out.operand());
        return out;
    }

    public static Tensor linear(Tensor input, Tensor weight, @Nullable Tensor bias) {
        Shape shape = input.shape();
        requireFit(shape, weight.shape(), bias);
        return LINEAR.apply(
                call -> {
                    Tensor x = asRows(call.argument(0));
                    Tensor w = call.argument(1);
                    Tensor b = bias == null ? null : call.argument(2);
                    boolean lowered = Handle.of(w).stored() == DType.F32 && Promotion.isHalf(w.dtype());
                    call.gradient(0, dy -> Views.reshaped(product(asRows(dy), w, null, resultType(dy, w)), shape), w);
                    call.gradient(1, dy -> weightGradient(asRows(dy).transpose(0, 1), x, lowered), x);
                    DType dtype = resultType(x, w);
                    if (b != null) {
                        call.gradient(2, dy -> dy);
                        dtype = resultType(x, w, b);
                    }
                    return Views.reshaped(
                            product(x, w.transpose(0, 1), b, dtype), withLast(withoutLast(shape), w.size(0)));
                },
                bias == null ? new Tensor[] {input, weight} : new Tensor[] {input, weight, bias});
    }

    /** The gradient of an f32 weight that autocast lowered is bound for f32, so it is never stored as anything less. */
    private static Handle weightGradient(Tensor a, Tensor b, boolean lowered) {
        DType dtype = resultType(a, b);
        if (!lowered || !Promotion.isHalf(dtype) || a.size(1) == 0) {
            return product(a, b, null, dtype);
        }
        Handle out = Handle.emptyWidened(dtype, Shape.of(a.size(0), b.size(1)));
        Matmul.multiply(Handle.of(a).operand(), Handle.of(b).operand(), null, out.operand());
        return out;
    }

    /** fp8 operands take the other's dtype, or give f32. */
    private static DType resultType(Tensor... operands) {
        DType dtype = DType.BOOL;
        for (Tensor operand : operands) {
            dtype = Promotion.of(dtype, operand.dtype());
        }
        return Promotion.isFloat8(dtype) ? DType.F32 : dtype;
    }

    /** Multiplies matrices whose batch dimensions broadcast, and whose inner sizes agree. */
    private static Handle product(Tensor a, Tensor b, @Nullable Tensor bias, DType dtype) {
        Shape batch = batch(a, b);
        long inner = a.size(-1);
        Shape shape = withLast(batch, a.size(-2), b.size(-1));
        if (inner == 0 && bias == null) {
            return Handle.zeros(dtype, shape);
        }
        Handle out = Handle.empty(dtype, shape);
        if (inner == 0 && bias != null) {
            Copy.cast(Handle.of(bias).operand(shape), out.operand());
        } else {
            Matmul.multiply(
                    Handle.of(a).operand(withLast(batch, a.size(-2), inner)),
                    Handle.of(b).operand(withLast(batch, inner, b.size(-1))),
                    bias == null ? null : Handle.of(bias).operand(),
                    out.operand());
        }
        return out;
    }

    private static Tensor asRows(Tensor x) {
        return Views.reshaped(Handle.of(x), Shape.of(withoutLast(x.shape()).numel(), x.size(-1)));
    }

    private static Shape batch(Tensor a, Tensor b) {
        return Shapes.broadcast("matmul (batch dimensions)", batchOf(a.shape()), batchOf(b.shape()));
    }
}
