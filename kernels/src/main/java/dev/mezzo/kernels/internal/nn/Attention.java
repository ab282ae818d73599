package dev.mezzo.kernels.internal.nn;

import static dev.mezzo.kernels.internal.matmul.MicroKernel.ROWS;

import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.matmul.Matrix;
import dev.mezzo.kernels.internal.matmul.Multiplier;
import dev.mezzo.kernels.internal.matmul.Panels;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.reduce.Rows;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Simd;
import dev.mezzo.kernels.internal.simd.Vectors;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Scaled dot-product attention in f32, one head per task and a block of queries at a time. The weights exist only in
 * scratch, and backward works them out again, so memory grows with the sequence and not with its square.
 *
 * <p>All operands have the same batch dimensions, and none is empty. Query {@code i} sees the keys up to {@code i +
 * reach}; the mask, if any, is added to the scores.
 */
public record Attention(
        Operand query, Operand key, Operand value, @Nullable Operand mask, long reach, float scale) {
    private static final int BLOCK = 64;

    /** Rows of scores are padded to this, which is whole vectors, panels and summation steps at any width. */
    private static final int PADDING = 32;

    /** Causal blocks come in no more widths than this, since an accelerator generates and caches code for each. */
    private static final int MOST_WIDTHS = 24;

    public void forward(Operand out) {
        eachHead(head -> head.forward(Matrix.of(out, head.index)));
    }

    public void backward(Operand gradient, Operand ofQuery, Operand ofKey, Operand ofValue) {
        eachHead(head -> head.backward(
                Matrix.of(gradient, head.index),
                Matrix.of(ofQuery, head.index),
                Matrix.of(ofKey, head.index),
                Matrix.of(ofValue, head.index)));
    }

    private void eachHead(Consumer<Head> action) {
        long heads = query.count() / (query.size(-2) * query.size(-1));
        Multiplier multiplier = Multiplier.of(query.dtype(), key.dtype(), value.dtype());
        Workers.split(heads, query.size(-2) * key.size(-2) * 8, (from, to, space) -> {
            for (long index = from; index < to; index++) {
                long mark = space.mark();
                action.accept(new Head(index, multiplier, space));
                space.rewind(mark);
            }
        });
    }

    private final class Head {
        final long index;
        final Workspace space;
        final Multiplier multiplier;
        final int queries = Rows.length("attention", query.size(-2));
        final int keys = Rows.length("attention", key.size(-2));
        final int width = Rows.length("attention", key.size(-1));
        final int valueWidth = Rows.length("attention", value.size(-1));
        final int stride = Simd.roundUp(keys, PADDING) + 16;
        final Matrix q;
        final Matrix keysAcross;
        final Matrix weights;
        final long spare;

        Head(long index, Multiplier multiplier, Workspace space) {
            this.multiplier = multiplier;
            this.index = index;
            this.space = space;
            this.q = Matrix.of(query, index);
            this.keysAcross = copy(Matrix.of(key, index).transposed(), width, keys);
            this.weights = Matrix.floats(space.floats((long) BLOCK * stride), stride);
            this.spare = space.floats(stride);
        }

        void forward(Matrix out) {
            Matrix v = copy(Matrix.of(value, index), keys, valueWidth);
            for (int first = 0; first < queries; first += BLOCK) {
                int rows = Math.min(BLOCK, queries - first);
                int seen = weigh(first, rows);
                multiplier.multiply(weights, v, null, out.from(first, 0), rows, valueWidth, seen, space);
            }
        }

        void backward(Matrix gradient, Matrix ofQuery, Matrix ofKey, Matrix ofValue) {
            Matrix k = copy(Matrix.of(key, index), keys, width);
            Matrix valuesAcross = copy(Matrix.of(value, index).transposed(), valueWidth, keys);
            Matrix ofScores = Matrix.floats(space.floats((long) BLOCK * stride), stride);
            // Summed transposed, so that the large operand of each product is read as it lies.
            Matrix keySums = zeros(width);
            Matrix valueSums = zeros(valueWidth);
            for (int first = 0; first < queries; first += BLOCK) {
                int rows = Math.min(BLOCK, queries - first);
                int seen = weigh(first, rows);
                int padded = Simd.roundUp(seen, PADDING);
                Matrix dy = gradient.from(first, 0);
                multiplier.multiply(dy.transposed(), weights, valueSums, valueSums, valueWidth, padded, rows, space);
                multiplier.multiply(dy, valuesAcross, null, ofScores, rows, padded, valueWidth, space);
                for (int row = 0; row < rows; row++) {
                    int visible = visible(first + row);
                    Vectors.fill(ofScores.row(row) + 4L * visible, 0, padded - visible);
                    Softmax.gradient(ofScores.row(row), ofScores.row(row), weights.row(row), scale, spare, padded);
                }
                multiplier.multiply(ofScores, k, null, ofQuery.from(first, 0), rows, width, seen, space);
                multiplier.multiply(
                        q.from(first, 0).transposed(), ofScores, keySums, keySums, width, padded, rows, space);
            }
            writeTransposed(keySums, width, ofKey);
            writeTransposed(valueSums, valueWidth, ofValue);
        }

        /** Fills in the weights of a block of queries, and returns for how many keys: at least those that they see. */
        private int weigh(int first, int rows) {
            int step = Simd.roundUp(Math.ceilDiv(keys, MOST_WIDTHS), PADDING);
            int seen = Math.min(Simd.roundUp(Math.max(visible(first + rows - 1), 1), step), keys);
            int padded = Simd.roundUp(seen, PADDING);
            multiplier.multiply(q.from(first, 0), keysAcross, null, weights, rows, padded, width, space);
            Matrix added = mask == null ? null : Matrix.of(mask, index).from(first, 0);
            for (int row = 0; row < rows; row++) {
                long scores = weights.row(row);
                int visible = visible(first + row);
                int n = Simd.roundUp(visible, PADDING);
                if (added == null) {
                    Vectors.scale(scores, scores, scale, n);
                } else {
                    Vectors.addScaled(scores, scores, scale, added.read(row, visible, spare, space), visible);
                }
                Vectors.fill(scores + 4L * visible, Float.NEGATIVE_INFINITY, n - visible);
                // A query that sees no key has only zeros, in place of softmax's NaN.
                float largest = n == 0 ? 0 : Math.max(Rows.largest(scores, n), -Float.MAX_VALUE);
                float sum = Softmax.exponentials(scores, scores, largest, n);
                Vectors.scale(scores, scores, sum == 0 ? 0 : 1 / sum, n);
                Vectors.fill(scores + 4L * n, 0, padded - n);
            }
            return seen;
        }

        private int visible(long queryIndex) {
            return Math.clamp(queryIndex + reach + 1, 0, keys);
        }

        /** Returns a matrix as row-major f32, its rows padded with zeros. */
        private Matrix copy(Matrix source, int rows, int columns) {
            int padded = Simd.roundUp(columns, PADDING);
            Matrix copy = Matrix.floats(space.floats((long) rows * (padded + 16)), padded + 16);
            Panels.packRows(source, rows, columns, copy.address(), padded + 16, space);
            for (int row = 0; row < rows && columns < padded; row++) {
                Vectors.fill(copy.row(row) + 4L * columns, 0, padded - columns);
            }
            return copy;
        }

        /** Returns zeroed rows with a column per key. */
        private Matrix zeros(int rows) {
            long count = (long) Simd.roundUp(rows, ROWS) * stride;
            long address = space.floats(count);
            Raw.zero(address, 4 * count);
            return Matrix.floats(address, stride);
        }

        private void writeTransposed(Matrix sums, int columns, Matrix out) {
            Matrix rows = copy(sums.transposed(), keys, columns);
            for (int row = 0; row < keys; row++) {
                out.write(row, columns, rows.row(row), space);
            }
        }
    }
}
