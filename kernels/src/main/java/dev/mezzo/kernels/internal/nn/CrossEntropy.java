package dev.mezzo.kernels.internal.nn;

import static dev.mezzo.kernels.internal.simd.Domain.FLOAT;

import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.reduce.Indexing;
import dev.mezzo.kernels.internal.reduce.RowFolds;
import dev.mezzo.kernels.internal.reduce.Sums;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Vectors;

/**
 * The cross-entropy of each row of logits with its class, in f32. The classes are contiguous i64. Backward works out
 * the softmax again, so that nothing but the logits is kept for it.
 */
public record CrossEntropy(Operand logits, Operand classes, long ignored, float smoothing) {
    /** Writes one f32 loss per row, and 0 for an ignored one. */
    public void forward(Operand losses) {
        int n = RowFolds.length("crossEntropy", logits.size(-1));
        Workers.split(classes.count(), 4L * n, (from, to, space) -> {
            long tile = space.floats(n);
            long spare = space.floats(n);
            for (long row = from; row < to; row++) {
                int target = classOf(row, n);
                double loss = 0;
                if (target >= 0) {
                    long x = logits.read(FLOAT, row * n, n, tile, space);
                    float largest = RowFolds.largest(x, n);
                    loss = StrictMath.log(Softmax.exponentials(spare, x, largest, n));
                    loss -= (1 - smoothing) * ((double) Raw.getFloat(x, target) - largest);
                    if (smoothing > 0) {
                        Vectors.shiftScale(spare, x, -largest, 1f, n);
                        loss -= (double) smoothing * Sums.of(spare, n) / n;
                    }
                }
                Raw.setFloat(losses.address(row), 0, (float) loss);
            }
        });
    }

    /** Writes the gradient of the logits, given that of each row's loss. */
    public void backward(Operand gradient, Operand out) {
        int n = RowFolds.length("crossEntropy", logits.size(-1));
        Workers.split(classes.count(), 4L * n, (from, to, space) -> {
            long tile = space.floats(n);
            long result = space.floats(n);
            for (long row = from; row < to; row++) {
                int target = classOf(row, n);
                if (target < 0) {
                    Vectors.fill(result, 0, n);
                } else {
                    float weight = Raw.getFloat(gradient.read(FLOAT, row, 1, tile, space), 0);
                    long x = logits.read(FLOAT, row * n, n, tile, space);
                    float sum = Softmax.exponentials(result, x, RowFolds.largest(x, n), n);
                    Raw.setFloat(result, target, Raw.getFloat(result, target) - (1 - smoothing) * sum);
                    Vectors.shiftScale(result, result, -smoothing * sum / n, weight / sum, n);
                }
                out.write(FLOAT, row * n, n, result, space);
            }
        });
    }

    /** Returns a row's class, or -1 if it is ignored. */
    private int classOf(long row, int count) {
        long target = Raw.getLong(classes.address(row), 0);
        return target == ignored ? -1 : (int) Indexing.checked("crossEntropy", target, count);
    }
}
