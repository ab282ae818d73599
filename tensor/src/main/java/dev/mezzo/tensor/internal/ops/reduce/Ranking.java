package dev.mezzo.tensor.internal.ops.reduce;

import static dev.mezzo.tensor.internal.ops.layout.Views.lastFor;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Shapes;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.reduce.Scan;
import dev.mezzo.kernels.internal.reduce.Sort;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.ops.layout.Dims;
import dev.mezzo.tensor.internal.ops.layout.Lookup;
import dev.mezzo.tensor.internal.ops.layout.Views;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;

/** Operations that put values in order, or find the places of the largest or smallest. */
public final class Ranking {
    private static final Definition ARGMAX = Definition.promoting("argmax");
    private static final Definition ARGMIN = Definition.promoting("argmin");
    private static final Definition TOPK = Definition.promoting("topk");

    private static final Definition SORT = Definition.promoting("sort");
    private static final Definition ARGSORT = Definition.promoting("argsort");

    private Ranking() {}

    /** Finds the extreme over the given dimensions, as an index into them flattened. */
    public static Tensor extreme(Tensor input, int[] dims, boolean keepDims, boolean largest) {
        Definition operation = largest ? ARGMAX : ARGMIN;
        boolean[] chosen = Dims.chosen(operation.name(), input.shape(), dims);
        long length = Dims.length(input.shape(), chosen);
        Dims.requireChoice(operation.name(), input.shape(), length);
        int[] chosenLast = IntStream.concat(
                        IntStream.range(0, input.rank()).filter(dim -> !chosen[dim]),
                        IntStream.range(0, input.rank()).filter(dim -> chosen[dim]))
                .toArray();
        Shape result = Dims.folded(input.shape(), chosen, keepDims);
        return operation.apply(
                call -> {
                    Tensor rows = call.argument(0).permute(chosenLast).reshape(result.numel(), length);
                    Handle positions = Handle.empty(DType.I64, Shape.of(result.numel(), 1));
                    Scan.best(Handle.of(rows).operand(), largest, true, positions.operand());
                    return Views.reshaped(positions, result);
                },
                input);
    }

    public static Tensor.Ranked topk(Tensor input, long k, int dim, boolean largest) {
        boolean ofScalar = input.rank() == 0 && k == 1;
        int along = ofScalar ? Shapes.dim("topk", input.shape(), dim) : Dims.resolve("topk", input, dim);
        if (!ofScalar && (k < 0 || k > input.size(along))) {
            throw new IllegalArgumentException("topk: cannot take %d from dimension %d of %s; take from 0 to %d"
                    .formatted(k, dim, input.shape(), input.size(along)));
        }
        return ranked(
                TOPK, input, along, x -> positions(x, along, k, (rows, out) -> Scan.best(rows, largest, false, out)));
    }

    public static Tensor.Ranked sort(Tensor input, int dim, boolean descending) {
        int along = Shapes.dim("sort", input.shape(), dim);
        return ranked(SORT, input, along, x -> order(x, along, descending));
    }

    public static Tensor argsort(Tensor input, int dim, boolean descending) {
        int along = Shapes.dim("argsort", input.shape(), dim);
        return ARGSORT.apply(call -> order(call.argument(0), along, descending), input);
    }

    private static Tensor order(Tensor x, int along, boolean descending) {
        return positions(
                x, along, x.rank() == 0 ? 1 : x.size(along), (rows, out) -> Sort.positions(rows, descending, out));
    }

    /** Runs a kernel that writes {@code count} positions for each row along a dimension. */
    private static Tensor positions(Tensor x, int along, long count, BiConsumer<Operand, Operand> kernel) {
        Handle rows = lastFor(x, along);
        Handle positions = Handle.empty(DType.I64, Shapes.with(rows.shape(), rows.rank() - 1, count));
        kernel.accept(rows.operand(), positions.operand());
        return x.rank() == 0 ? positions.reshape() : positions.transpose(along, -1);
    }

    private static Tensor.Ranked ranked(Definition operation, Tensor input, int along, UnaryOperator<Tensor> find) {
        long[] whole = input.shape().toArray();
        List<Tensor> results = operation.applyMany(
                call -> {
                    Tensor indices = find.apply(call.argument(0));
                    call.gradient(0, dy -> Lookup.scattered(dy, along, indices, whole), indices);
                    return List.of(call.argument(0).gather(along, indices), indices);
                },
                input);
        return new Tensor.Ranked(results.get(0), results.get(1));
    }
}
