package dev.mezzo.tensor.internal.ops.reduce;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Shapes;
import dev.mezzo.kernels.internal.pointwise.Formula;
import dev.mezzo.kernels.internal.reduce.Scan;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.autograd.Derivative;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.fusion.Folds;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Types;
import dev.mezzo.tensor.internal.ops.layout.Dims;
import dev.mezzo.tensor.internal.ops.layout.Views;
import java.util.List;
import java.util.function.BiFunction;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;

/**
 * Products of a tensor's own elements. Floats are multiplied in f64, where a partial product seldom overflows. The
 * gradients divide the products by each element where that is safe. Elsewhere, as at zeros, they are those of
 * multiplying in pairs.
 */
public final class ElementProducts {
    private static final Definition PROD = Definition.promoting("prod");
    private static final Definition CUMPROD = Definition.promoting("cumprod");

    private ElementProducts() {}

    public static Tensor prod(Tensor input, int[] dims, boolean keepDims) {
        Shape shape = input.shape();
        boolean[] chosen = Dims.chosen("prod", shape, dims);
        int[] chosenLast = IntStream.concat(
                        IntStream.range(0, shape.rank()).filter(dim -> !chosen[dim]),
                        IntStream.range(0, shape.rank()).filter(dim -> chosen[dim]))
                .toArray();
        Shape result = Dims.folded(shape, chosen, keepDims);
        UnaryOperator<Tensor> inPairs = x -> Views.reshape(
                ofRows(x.permute(chosenLast).reshape(result.numel(), Dims.length(shape, chosen))), result);
        return apply(
                PROD,
                input,
                inPairs,
                (x, wide) -> Folds.fold(Formula.MUL, x, chosen, wide, result),
                terms -> Views.reshape(terms, Dims.folded(shape, chosen, true)));
    }

    public static Tensor cumprod(Tensor input, int dim) {
        int along = Shapes.dim("cumprod", input.shape(), dim);
        UnaryOperator<Tensor> inPairs = x ->
                x.numel() <= 1 ? x : running(x.transpose(0, along).contiguous()).transpose(0, along);
        return apply(
                CUMPROD,
                input,
                inPairs,
                (x, wide) -> {
                    Handle out = Handle.empty(wide, wide, x.layout().orderFor(x.shape()));
                    Scan.cumulate(
                            Views.lastFor(x, along).operand(),
                            Views.lastFor(out, along).operand(),
                            false);
                    return out;
                },
                terms -> terms.flip(along).cumsum(along).flip(along));
    }

    /** {@code collected} adds up, for each element, the terms of the products that it is a factor of. */
    private static Tensor apply(
            Definition operation,
            Tensor input,
            UnaryOperator<Tensor> inPairs,
            BiFunction<Handle, DType, Tensor> kernel,
            UnaryOperator<Tensor> collected) {
        return operation.apply(
                call -> {
                    Handle x = Handle.of(call.argument(0));
                    boolean floating = Types.promoted(operation.name(), x).isFloating();
                    DType wide = floating ? DType.F64 : DType.I64;
                    Tensor products = x.numel() == 0 ? inPairs.apply(x.to(wide)) : kernel.apply(x, wide);
                    call.gradient(
                            0,
                            dy -> Autograd.isOn() || !canDivide(products)
                                    ? Derivative.through(
                                                    given -> inPairs.apply(
                                                            given.getFirst().to(wide)),
                                                    dy,
                                                    x)
                                            .getFirst()
                                    : collected.apply(products.mul(dy.to(wide))).div(x),
                            x,
                            products);
                    return products.toCopy(floating ? x.dtype() : wide);
                },
                input);
    }

    /** Tells whether every product is far from the ends of f64's range, so that none has lost digits or a factor is zero. */
    private static boolean canDivide(Tensor products) {
        Tensor magnitudes = products.abs();
        return products.numel() > 0
                && magnitudes.min().item() > 0x1p-800
                && magnitudes.max().item() < 0x1p800;
    }

    private static Tensor ofRows(Tensor rows) {
        if (rows.numel() == 0) {
            return rows.sum(1).add(1);
        }
        long length = rows.size(1);
        if (length == 1) {
            return rows;
        }
        List<Tensor> parts = rows.split(length / 2, 1);
        Tensor paired = ofRows(parts.get(0).mul(parts.get(1)));
        return length % 2 == 0 ? paired : paired.mul(parts.get(2));
    }

    /** The running products of neighbouring pairs are those at the odd positions, and the even ones follow from them. */
    private static Tensor running(Tensor x) {
        long length = x.size(0);
        if (length == 1) {
            return x;
        }
        Tensor whole =
                length % 2 == 0 ? x : Tensor.cat(List.of(x, x.slice(0, 0, 1).onesLike()), 0);
        List<Tensor> pairs = Views.reshape(whole, Shapes.splice(whole.shape(), 0, 1, whole.size(0) / 2, 2))
                .unbind(1);
        Tensor atOdd = running(pairs.get(0).mul(pairs.get(1)));
        // The first element has nothing before it.
        List<Tensor> even = pairs.get(0).split(new long[] {1, atOdd.size(0) - 1}, 0);
        Tensor atEven = Tensor.cat(List.of(even.get(0), even.get(1).mul(atOdd.slice(0, 0, -1))), 0);
        Tensor all = Tensor.stack(List.of(atEven, atOdd), 1).flatten(0, 1);
        return length % 2 == 0 ? all : all.slice(0, 0, length);
    }
}
