package dev.mezzo.tensor.internal.ops.layout;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Layout;
import dev.mezzo.core.internal.Promotion;
import dev.mezzo.core.internal.Shapes;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.reduce.Indexing;
import dev.mezzo.kernels.internal.reduce.Reversal;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Adjoint;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.PackedStorage;
import dev.mezzo.tensor.internal.handle.Types;
import java.util.Arrays;
import java.util.OptionalLong;
import java.util.stream.IntStream;

/** Operations that read or add at positions given by a tensor of integers. */
public final class Lookup {
    private static final Definition INDEX_SELECT = Definition.typedByFirst(1, "indexSelect");
    static final Definition EMBEDDING = Definition.typedByFirst(1, "embedding");
    private static final Definition GATHER = Definition.typedByFirst(1, "gather");
    private static final Definition SCATTER_ADD = Definition.promoting("scatterAdd");
    private static final Definition ONE_HOT = Definition.typedByFirst(0, "oneHot");
    private static final Definition FLIP = Definition.view("flip");

    /** Slices of fewer elements than this are moved element by element. */
    private static final int SHORT = 8;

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
        int along = Dims.resolve("indexSelect", input, dim);
        if (Handle.of(input).layout().hasChannelsLast()) {
            return INDEX_SELECT.compose(
                    call -> inMemoryOrder(call.argument(0), along, call.argument(1)), input, indices);
        }
        return slices(INDEX_SELECT, input, along, indices, OptionalLong.empty(), indices.numel());
    }

    /** Moves whole pixels, and leaves the channels where they are in memory. */
    private static Tensor inMemoryOrder(Tensor x, int dim, Tensor indices) {
        int[] order = Handle.of(x).layout().memoryOrder();
        int[] back = Views.inverse(order);
        return slices(INDEX_SELECT, x.permute(order), back[dim], indices, OptionalLong.empty(), indices.numel())
                .permute(back);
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
        Shape result = Shapes.splice(whole, dim, dim + 1, sizes);
        return operation.apply(
                call -> {
                    Handle x = Handle.of(call.argument(0));
                    Handle positions = Types.indices(operation.name(), call.argument(1));
                    call.gradient(
                            0,
                            Adjoint.of(
                                    dy -> withoutFrozen(
                                            addedSlices(operation, Handle.of(dy), dim, positions, whole), dim, frozen),
                                    v -> selected(
                                            operation,
                                            withoutFrozen(Handle.of(v).copy(v.dtype()), dim, frozen),
                                            dim,
                                            positions,
                                            result)),
                            positions);
                    return selected(operation, x, dim, positions, result);
                },
                input,
                indices);
    }

    private static Handle withoutFrozen(Handle gradient, int dim, OptionalLong frozen) {
        frozen.ifPresent(index -> gradient.select(dim, index).fillInPlace(0));
        return gradient;
    }

    private static Handle selected(Definition operation, Handle x, int dim, Handle positions, Shape result) {
        if (dim == 0 && x.storage().recipe() instanceof PackedStorage && result.numel() > 0) {
            Handle out = emptyLike(x, result);
            Operand indices = positions.operand();
            try (PackedStorage.Lease packed = PackedStorage.leaseIfPacked(x)) {
                if (packed != null) {
                    packed.words.selectRows(
                            operation.name(), indices, out.operand().address(0));
                    return out;
                }
            }
        }
        long inner = Shapes.product(x.shape(), dim + 1, x.rank());
        if (inner == 1 && x.layout().isContiguous() && result.numel() > 0) {
            Handle out = emptyLike(x, result);
            Indexing.pick(operation.name(), x.operand(), x.size(dim), positions.operand(), out.operand());
            return out;
        } else if (inner < SHORT && result.numel() > 0) {
            Operand indices = alongOneDim(positions, x.shape(), dim);
            Handle out = emptyLike(x, result);
            Indexing.gather(operation.name(), x.operand(), dim, indices, out.operand());
            return out;
        }
        // Slices that lie across memory are quicker to turn all at once, unless few are wanted.
        Handle source = x.operand().liesAcross() && result.numel() >= x.numel() / 8 ? x.packed(x.dtype()) : x;
        Handle out = emptyLike(source, result);
        Indexing.select(operation.name(), source.operand(), x.size(dim), inner, positions.operand(), out.operand());
        return out;
    }

    private static Handle addedSlices(Definition operation, Handle dy, int dim, Handle positions, Shape whole) {
        Handle sums = Handle.zeros(Promotion.accumulator(dy.dtype()), whole);
        long inner = Shapes.product(whole, dim + 1, whole.rank());
        if (inner < SHORT && dy.numel() > 0) {
            Operand indices = alongOneDim(positions, whole, dim);
            Indexing.scatterAdd(
                    operation.name(), Views.reshaped(dy, indices.shape()).operand(), dim, indices, sums.operand());
        } else {
            Indexing.addSlices(
                    operation.name(), dy.operand(), whole.size(dim), inner, positions.operand(), sums.operand());
        }
        return sums;
    }

    /** Lays the positions along one dimension of a shape, and repeats them along the others. */
    private static Operand alongOneDim(Handle positions, Shape shape, int dim) {
        long[] sizes = new long[shape.rank()];
        Arrays.setAll(sizes, each -> each == dim ? positions.numel() : 1);
        return Views.reshaped(positions, Shape.of(sizes)).operand(Shapes.with(shape, dim, positions.numel()));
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
                    Handle positions = Types.indices("gather", at);
                    Indexing.gather("gather", ranked(trimmed(x, at, along)), along, ranked(positions), out.operand());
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
                    Handle positions = Types.indices("scatterAdd", at);
                    Indexing.scatterAdd(
                            "scatterAdd",
                            ranked(call.argument(2)),
                            along,
                            ranked(positions),
                            ranked(trimmed(sums, at, along)));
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

    /** A scalar is indexed as a vector. */
    private static Operand ranked(Tensor x) {
        return Handle.of(x).operand(x.rank() == 0 ? Shape.of(1) : x.shape());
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
                            indices.rank(),
                            positions.operand(),
                            out.operand());
                    return out;
                },
                indices);
    }

    public static Tensor flip(Tensor input, int... dims) {
        boolean[] chosen = Dims.chosen("flip", input.shape(), dims);
        int[] named = dims.clone();
        Layout layout = Handle.of(input).layout();
        if (!layout.isInOrder() && !layout.overlapsItself()) {
            int[] order = layout.memoryOrder();
            int[] moved = IntStream.range(0, order.length)
                    .filter(place -> chosen[order[place]])
                    .toArray();
            return FLIP.compose(
                    call -> flip(call.argument(0).permute(order), moved).permute(Views.inverse(order)), input);
        }
        return FLIP.apply(
                call -> {
                    call.gradient(0, dy -> flip(dy, named));
                    Handle x = Handle.of(call.argument(0));
                    for (int dim = 0; dim < x.rank(); dim++) {
                        x = chosen[dim] ? reversed(x, dim) : x;
                    }
                    return x.rank() == 0 ? x.copy() : x;
                },
                input);
    }

    private static Handle reversed(Handle x, int dim) {
        if (dim < x.rank() - 1 || !Reversal.serves(x.operand())) {
            return selected(FLIP, x, dim, Handle.of(Tensor.arange(x.size(dim) - 1, -1, -1, DType.I64)), x.shape());
        }
        Operand rows = x.packed(x.dtype()).operand();
        return Factories.filled(x.dtype(), x.shape(), out -> Reversal.ofRows(rows, out));
    }
}
