package dev.mezzo.tensor.internal.ops.reduce;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.handle.Blocks;
import dev.mezzo.tensor.internal.handle.Scope;
import dev.mezzo.tensor.internal.ops.layout.Scaled;

/**
 * GPTQ: rounds a matrix column by column, and lets each column make up for the errors of those before it, as far as their
 * inputs go together. The scales stay those of plain rounding, so it serves every format.
 *
 * <p>With the inputs' second moments factored as RᵀR, an output's squared error is |R e|², where e is the error of its
 * weights. R is upper triangular, so taking the columns from the last to the first settles one term of that at a time.
 */
public final class Gptq {
    /** The columns whose dependence on all others is one matrix product. */
    private static final int BLOCK = 64;

    /** The share of the mean second moment that is added to each, which keeps few samples from being fitted exactly. */
    private static final double DAMPING = 0.01;

    private Gptq() {}

    /** Returns better codes for a finite matrix, which {@code nearest} is the plain rounding of. */
    public static Scaled improve(Scaled nearest, Tensor weight, Tensor moments) {
        long columns = weight.size(1);
        Tensor diagonal =
                moments.flatten().slice(0, 0, columns * columns, columns + 1).to(DType.F32);
        double mean = diagonal.mean().item();
        if (!(mean > 0)) {
            return nearest;
        }
        // The columns that matter most are rounded first, while the most others can make up for them.
        Tensor order = diagonal.argsort(0);
        Tensor factor = moments.indexSelect(0, order)
                .indexSelect(1, order)
                .to(DType.F32)
                .divInPlace(mean);
        factor.flatten().slice(0, 0, columns * columns, columns + 1).addInPlace(DAMPING);
        factorise(factor);
        Tensor values = weight.transpose(0, 1).indexSelect(0, order).to(DType.F32);
        Tensor errors = roundingErrors(nearest, values, factor, order.toLongArray());
        return nearest.requantised(
                values.subInPlace(errors).indexSelect(0, order.argsort(0)).transpose(0, 1));
    }

    /** Cholesky's method, in place. It writes R over the upper triangle. */
    private static void factorise(Tensor matrix) {
        long size = matrix.size(0);
        for (long start = 0; start < size; start += BLOCK) {
            long end = Math.min(start + BLOCK, size);
            subtractEarlier(matrix, 0, start, end);
            for (long row = start; row < end; row++) {
                subtractEarlier(matrix, start, row, row + 1);
                try (var _ = Scope.open()) {
                    Tensor rest = matrix.select(0, row).slice(0, row, size);
                    double pivot = rest.select(0, 0).item();
                    if (!(pivot > 0)) {
                        throw new IllegalArgumentException(
                                "calibrated: the second moments are not those of any inputs; pass the sum of x.transpose(0, 1).matmul(x)");
                    }
                    rest.divInPlace(Math.sqrt(pivot));
                }
            }
        }
    }

    /** Takes from the rows from {@code start} up to {@code end} what the finished rows from {@code first} on explain. */
    private static void subtractEarlier(Tensor matrix, long first, long start, long end) {
        try (var _ = Scope.open()) {
            Tensor right = matrix.slice(1, start, matrix.size(1));
            Tensor earlier = right.slice(0, first, start);
            right.slice(0, start, end)
                    .subInPlace(earlier.slice(1, 0, end - start).transpose(0, 1).matmul(earlier));
        }
    }

    /** Takes a row of values for each column of the weight, and returns what each exceeds its rounded value by. */
    private static Tensor roundingErrors(Scaled nearest, Tensor values, Tensor factor, long[] order) {
        long size = values.size(0);
        Blocks blocks = nearest.blocks();
        Tensor scales = nearest.scaleValues()
                .indexSelect(0, Tensor.arange(values.size(1)).floorDiv(blocks.blockRows()))
                .transpose(0, 1)
                .contiguous();
        Tensor divisors = scales.maskedFill(scales.eq(0), 1);
        Scaled grid = Scaled.withUnitScale(blocks.code(), values.size(1));
        Tensor errors = values.zerosLike();
        for (long end = size; end > 0; end -= BLOCK) {
            try (var _ = Scope.open()) {
                long start = Math.max(end - BLOCK, 0);
                Tensor pull = factor.slice(0, start, end).slice(1, end, size).matmul(errors.slice(0, end, size));
                for (long k = end - 1; k >= start; k--) {
                    try (var _ = Scope.open()) {
                        Tensor row = factor.select(0, k);
                        Tensor near = row.slice(0, k + 1, end).matmul(errors.slice(0, k + 1, end));
                        Tensor target = near.add(pull.select(0, k - start))
                                .div(row.select(0, k))
                                .add(values.select(0, k));
                        long block = order[(int) k] / blocks.blockColumns();
                        Tensor codes = grid.requantised(target.div(divisors.select(0, block)))
                                .widened();
                        errors.select(0, k).copyInPlace(values.select(0, k).sub(codes.mul(scales.select(0, block))));
                    }
                }
            }
        }
        return errors;
    }
}
