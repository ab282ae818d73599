package dev.mezzo.tensor.internal.ops.nn;

import static dev.mezzo.tensor.internal.ops.layout.Dims.batchOf;
import static dev.mezzo.tensor.internal.ops.layout.Dims.withLast;
import static dev.mezzo.tensor.internal.ops.layout.Dims.withoutLast;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Shapes;
import dev.mezzo.kernels.internal.nn.AttentionKernel;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.fusion.Folds;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Scope;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Runs the attention kernel on operands whose batch dimensions broadcast. */
record FusedAttention(
        Tensor query,
        Tensor key,
        Tensor value,
        @Nullable Tensor mask,
        boolean causal,
        float scale,
        AttentionKernel.@Nullable Dropout dropout) {
    /** The kernel writes a shared operand's gradient once per head. Those may take this multiple of the largest operand. */
    private static final int MOST_COPIES = 8;

    /** So many elements are never worth cutting a batch for. */
    private static final long FEW_ELEMENTS = 1 << 20;

    /** Lays heads out inside positions, so that merging the heads afterwards, as every model does, copies nothing. */
    Tensor forward(DType dtype, Shape batch) {
        Tensor out = batch.rank() < 2
                ? Handle.empty(dtype, withLast(batch, query.size(-2), value.size(-1)))
                : Handle.empty(dtype, withLast(withoutLast(batch), query.size(-2), batch.size(-1), value.size(-1)))
                        .transpose(-3, -2);
        kernel(batch).forward(Handle.of(out).operand());
        return out;
    }

    /** Returns the gradients of query, key and value; one that is not needed may be null. */
    @Nullable
    Tensor[] gradients(Tensor dy, boolean[] needed) {
        long largest = Math.max(query.numel(), Math.max(key.numel(), value.numel()));
        long limit = Math.max(MOST_COPIES * largest, FEW_ELEMENTS);
        if (fits(dy, limit)) {
            return gradientsPerHead(dy, dy.dtype());
        }
        Tensor[] operands = {query, key, value};
        @Nullable Tensor[] sums = new Tensor[operands.length];
        Arrays.setAll(sums, i -> needed[i] ? Handle.zeros(DType.F32, operands[i].shape()) : null);
        addGradients(dy, sums, limit);
        return sums;
    }

    private boolean fits(Tensor dy, long limit) {
        Shape batch = batchOf(dy.shape());
        return Stream.of(query, key, value)
                .allMatch(operand -> expanded(operand, batch).numel() <= limit);
    }

    /** Halves the batch until the gradients per head fit. The cuts depend on the shapes alone, and so do the bits. */
    private void addGradients(Tensor dy, @Nullable Tensor[] sums, long limit) {
        try (var _ = Scope.open()) {
            if (fits(dy, limit)) {
                Handle[] perHead = gradientsPerHead(dy, DType.F32);
                for (int i = 0; i < sums.length; i++) {
                    Tensor sum = sums[i];
                    if (sum != null) {
                        sum.addInPlace(Folds.sumTo(perHead[i], sum.shape()));
                    }
                }
                return;
            }
            int dim = IntStream.range(-dy.rank(), -2)
                    .filter(each -> dy.size(each) > 1)
                    .findFirst()
                    .orElseThrow();
            long size = dy.size(dim);
            for (Part part : List.of(new Part(dim, 0, size / 2), new Part(dim, size / 2, size))) {
                @Nullable Tensor[] partSums = new Tensor[sums.length];
                Arrays.setAll(partSums, i -> part.ofNullable(sums[i]));
                new FusedAttention(
                                part.of(query),
                                part.of(key),
                                part.of(value),
                                part.ofNullable(mask),
                                causal,
                                scale,
                                skipping(dy, part))
                        .addGradients(part.of(dy), partSums, limit);
            }
        }
    }

    /** All dimensions before the part's have size 1, so its weights follow one another. */
    private AttentionKernel.@Nullable Dropout skipping(Tensor dy, Part part) {
        long queries = Shapes.product(dy.shape(), dy.rank() + part.dim + 1, dy.rank() - 1);
        return dropout == null ? null : dropout.skipping(part.start * queries * key.size(-2));
    }

    /** A range of one batch dimension, counted from the end. A tensor that is broadcast along it stays whole. */
    private record Part(int dim, long start, long end) {
        Tensor of(Tensor x) {
            return x.rank() >= -dim && x.size(dim) > 1 ? x.slice(dim, start, end) : x;
        }

        @Nullable
        Tensor ofNullable(@Nullable Tensor x) {
            return x == null ? null : of(x);
        }
    }

    private Handle[] gradientsPerHead(Tensor dy, DType dtype) {
        Shape batch = batchOf(dy.shape());
        Handle ofQuery = emptyGradient(query, dtype, batch);
        Handle ofKey = emptyGradient(key, dtype, batch);
        Handle ofValue = emptyGradient(value, dtype, batch);
        kernel(batch).backward(Handle.of(dy).operand(), ofQuery.operand(), ofKey.operand(), ofValue.operand());
        return new Handle[] {ofQuery, ofKey, ofValue};
    }

    /** What will be summed over heads stays f32 until then. */
    private static Handle emptyGradient(Tensor operand, DType dtype, Shape batch) {
        Shape shape = expanded(operand, batch);
        return Handle.empty(shape.equals(operand.shape()) ? dtype : DType.F32, shape);
    }

    private static Shape expanded(Tensor operand, Shape batch) {
        return withLast(batch, operand.size(-2), operand.size(-1));
    }

    private AttentionKernel kernel(Shape batch) {
        return new AttentionKernel(
                Handle.of(query).operand(expanded(query, batch)),
                Handle.of(key).operand(expanded(key, batch)),
                Handle.of(value).operand(expanded(value, batch)),
                mask == null ? null : Handle.of(mask).operand(withLast(batch, query.size(-2), key.size(-2))),
                causal ? key.size(-2) - query.size(-2) : key.size(-2),
                scale,
                dropout);
    }
}
