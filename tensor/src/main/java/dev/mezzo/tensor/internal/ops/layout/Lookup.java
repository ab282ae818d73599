package dev.mezzo.tensor.internal.ops.layout;

import static dev.mezzo.tensor.internal.ops.layout.Views.lastFor;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Layout;
import dev.mezzo.core.internal.Promotion;
import dev.mezzo.core.internal.Shapes;
import dev.mezzo.kernels.internal.reduce.Indexing;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Types;
import java.util.OptionalLong;
import java.util.stream.IntStream;

/** Operations that read or add at positions given by a tensor of integers. */
public final class Lookup {
    private static final Definition INDEX_SELECT = Definition.typedByFirst(1, "indexSelect");
    private static final Definition EMBEDDING = Definition.typedByFirst(1, "embedding");
    private static final Definition GATHER = Definition.typedByFirst(1, "gather");
    private static final Definition SCATTER_ADD = Definition.promoting("scatterAdd");
    private static final Definition ONE_HOT = Definition.typedByFirst(0, "oneHot");
    private static final Definition FLIP = Definition.view("flip");

    private Lookup() {}

    public static Tensor indexSelect(Tensor input, int dim, Tensor indices) {
        if (indices.rank() > 1) {
            throw new IllegalArgumentException(
                    "indexSelect: the indices have shape %s; pass a vector, and reshape the result"
                            .formatted(indices.shape()));
        }
        if (input.rank() == 0 && indices.numel() == 1) {
            Shapes.dim("indexSelect", input.shape(), dim);
            return INDEX_SELECT.compose(
                    call -> slices(
                            INDEX_SELECT, call.argument(0).reshape(1), 0, call.argument(1), OptionalLong.empty()),
                    input,
                    indices);
        }
        return slices(
                INDEX_SELECT,
                input,
                Dims.resolve("indexSelect", input, dim),
                indices,
                OptionalLong.empty(),
                indices.numel());
    }

    /** The row of a padding index is read like any other, and gets no gradient. */
    public static Tensor embedding(Tensor indices, Tensor table, OptionalLong padding) {
        if (indices.dtype().isFloating() && table.dtype().isInteger()) {
            throw new IllegalArgumentException(
                    "embedding: the indices are %s and the table %s; call it on the indices, as in ids.embedding(table)"
                            .formatted(indices.dtype(), table.dtype()));
        }
        if (table.rank() != 2) {
            throw new IllegalArgumentException(
                    "embedding: the table has shape %s; pass a matrix with a row per index".formatted(table.shape()));
        }
        if (padding.isPresent() && (padding.getAsLong() < -table.size(0) || padding.getAsLong() >= table.size(0))) {
            throw new IndexOutOfBoundsException("embedding: the padding index is %d; use one of the table's %d rows"
                    .formatted(padding.getAsLong(), table.size(0)));
        }
        return slices(EMBEDDING, table, 0, indices, padding, indices.shape().toArray());
    }

    /** Replaces one dimension by the given sizes, filled with the slices that the indices name. */
    private static Tensor slices(
            Definition operation, Tensor input, int dim, Tensor indices, OptionalLong frozen, long... sizes) {
        Shape whole = input.shape();
        long inner = Shapes.product(whole, dim + 1, whole.rank());
        return operation.apply(
                call -> {
                    Handle x = Handle.of(call.argument(0));
                    Handle positions = Types.indices(operation.name(), call.argument(1));
                    call.gradient(
                            0,
                            dy -> {
                                Handle sums = Handle.zeros(Promotion.accumulator(dy.dtype()), whole);
                                Indexing.addSlices(
                                        operation.name(),
                                        Handle.of(dy).operand(),
                                        whole.size(dim),
                                        inner,
                                        positions.operand(),
                                        sums.operand());
                                frozen.ifPresent(
                                        index -> sums.select(dim, index).fillInPlace(0));
                                return sums;
                            },
                            positions);
                    Handle out = emptyLike(x, Shapes.splice(whole, dim, dim + 1, sizes));
                    Indexing.select(
                            operation.name(), x.operand(), whole.size(dim), inner, positions.operand(), out.operand());
                    return out;
                },
                input,
                indices);
    }

    /** These kernels move stored bits, so their result is recast if their input is. */
    private static Handle emptyLike(Handle x, Shape shape) {
        return Handle.empty(x.stored(), x.dtype(), Layout.contiguous(shape));
    }

    public static Tensor gather(Tensor input, int dim, Tensor indices) {
        int along = Shapes.dim("gather", input.shape(), dim);
        requireWithin(GATHER, indices, input, along);
        long[] whole = input.shape().toArray();
        return GATHER.apply(
                call -> {
                    Tensor at = call.argument(1);
                    call.gradient(0, dy -> scattered(dy, along, at, whole), at);
                    Handle x = Handle.of(call.argument(0));
                    Handle out = emptyLike(x, at.shape());
                    Handle positions = Types.indices("gather", lastFor(at, along));
                    Indexing.gather(
                            "gather",
                            lastFor(trimmed(x, at, along), along).operand(),
                            positions.operand(),
                            lastFor(out, along).operand());
                    return out;
                },
                input,
                indices);
    }

    /** Returns the gradient of a gather, in f32 or wider, since even fp8 may be gathered. */
    public static Tensor scattered(Tensor gradient, int dim, Tensor indices, long[] whole) {
        Tensor terms = Casting.widened(gradient);
        return Tensor.zeros(terms.dtype()).expand(whole).scatterAdd(dim, indices, terms);
    }

    public static Tensor scatterAdd(Tensor input, int dim, Tensor indices, Tensor source) {
        int along = Shapes.dim("scatterAdd", input.shape(), dim);
        requireWithin(SCATTER_ADD, indices, input, along);
        if (!source.shape().equals(indices.shape())) {
            throw new IllegalArgumentException(
                    "scatterAdd: the source has shape %s and the indices %s; slice or expand it to theirs"
                            .formatted(source.shape(), indices.shape()));
        }
        return SCATTER_ADD.apply(
                call -> {
                    Tensor at = call.argument(1);
                    call.gradient(0, dy -> dy);
                    call.gradient(2, dy -> dy.gather(along, at), at);
                    DType dtype = Types.promoted("scatterAdd", call.argument(0), call.argument(2));
                    Handle sums = Handle.of(call.argument(0)).copy(Promotion.accumulator(dtype));
                    Handle positions = Types.indices("scatterAdd", lastFor(at, along));
                    Indexing.scatterAdd(
                            "scatterAdd",
                            lastFor(call.argument(2), along).operand(),
                            positions.operand(),
                            lastFor(trimmed(sums, at, along), along).operand());
                    return sums.to(dtype);
                },
                input,
                indices,
                source);
    }

    private static void requireWithin(Definition operation, Tensor indices, Tensor input, int along) {
        if (indices.rank() != input.rank()
                || IntStream.range(0, input.rank())
                        .anyMatch(dim -> dim != along && indices.numel() > 0 && indices.size(dim) > input.size(dim))) {
            throw new IllegalArgumentException(
                    ("%s: indices of shape %s do not fit %s; they need as many dimensions, and"
                                    + " none but dimension %d may be larger")
                            .formatted(operation, indices.shape(), input.shape(), along));
        }
    }

    /** Cuts every dimension but one down to the size that it has in the indices. */
    private static Tensor trimmed(Tensor x, Tensor indices, int along) {
        Tensor part = x;
        for (int dim = 0; dim < x.rank(); dim++) {
            part = dim == along ? part : part.slice(dim, 0, indices.size(dim));
        }
        return part;
    }

    public static Tensor oneHot(Tensor indices, long classes) {
        if (classes < 0) {
            throw new IllegalArgumentException(
                    "oneHot: got %d classes; pass their number, which is never inferred".formatted(classes));
        }
        Shape shape = Shapes.splice(indices.shape(), indices.rank(), indices.rank(), classes);
        return ONE_HOT.apply(
                call -> {
                    Handle positions = Types.indices("oneHot", call.argument(0).unsqueeze(-1));
                    Handle out = Handle.zeros(DType.I64, shape);
                    Indexing.scatterAdd(
                            "oneHot",
                            Factories.scalar(1, DType.I64).operand(positions.shape()),
                            positions.operand(),
                            out.operand());
                    return out;
                },
                indices);
    }

    public static Tensor flip(Tensor input, int... dims) {
        boolean[] chosen = Dims.chosen("flip", input.shape(), dims);
        return FLIP.compose(
                call -> {
                    Tensor x = call.argument(0);
                    for (int dim = 0; dim < x.rank(); dim++) {
                        x = chosen[dim] ? x.indexSelect(dim, Tensor.arange(x.size(dim) - 1, -1, -1, DType.I64)) : x;
                    }
                    return x.rank() == 0 ? x.copy() : x;
                },
                input);
    }
}
