package dev.mezzo.kernels.internal.nn;

import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.load;
import static dev.mezzo.kernels.internal.simd.Simd.splat;
import static dev.mezzo.kernels.internal.simd.Simd.store;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.matmul.FewRows;
import dev.mezzo.kernels.internal.matmul.GemmPacking;
import dev.mezzo.kernels.internal.matmul.Matrix;
import dev.mezzo.kernels.internal.matmul.Multiplier;
import dev.mezzo.kernels.internal.matmul.PackedFactor;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.pointwise.Draws;
import dev.mezzo.kernels.internal.reduce.RowFolds;
import dev.mezzo.kernels.internal.simd.Simd;
import dev.mezzo.kernels.internal.simd.Vectors;
import java.util.function.Consumer;
import jdk.incubator.vector.FloatVector;
import org.jspecify.annotations.Nullable;

/**
 * Scaled dot-product attention in f32, one head per task and a block of queries at a time. The weights exist only in
 * scratch, and backward works them out again, so memory grows with the sequence and not with its square.
 *
 * <p>All operands have the same batch dimensions, and none is empty. Query {@code i} sees the keys up to {@code i +
 * reach}; the mask, if any, is boolean or is added to the scores.
 */
public record AttentionKernel(
        Operand query,
        Operand key,
        Operand value,
        @Nullable Operand mask,
        long reach,
        float scale,
        @Nullable Dropout dropout) {
    /** Each weight survives by the draw at its row-major index, which backward can therefore repeat. */
    public record Dropout(Draws draws, double probability) {
        public Dropout skipping(long weights) {
            return new Dropout(new Draws(draws.seed(), draws.first() + weights), probability);
        }

        /** Writes the factor of each weight. */
        void factors(long tile, long index, int n) {
            draws.chances(tile, index, 1 - probability, probability == 1 ? 0 : (float) (1 / (1 - probability)), n);
        }
    }

    /** The most queries in a block. Beside many keys they are fewer, so that their scores stay in the L2 cache. */
    private static final int BLOCK = 64;

    private static final int CACHED_SCORES = 1 << 16;

    /** For so few queries, the keys and values are not worth copying. */
    private static final int FEW_QUERIES = 16;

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

    private static void scaleAndHide(long scores, float scale, long shown, int n) {
        for (int i = 0; i < n; i += LANES) {
            FloatVector added =
                    splat(0f).blend(Float.NEGATIVE_INFINITY, load(shown, i).eq(0f));
            store(scores, i, load(scores, i).fma(splat(scale), added));
        }
    }

    private final class Head {
        final long index;
        final Workspace space;
        final Multiplier multiplier;
        final int queries = RowFolds.length("attention", query.size(-2));
        final int keys = RowFolds.length("attention", key.size(-2));
        final int width = RowFolds.length("attention", key.size(-1));
        final int valueWidth = RowFolds.length("attention", value.size(-1));
        final int stride = (int) Multiplier.coarse(keys) + 16;
        final Matrix q;

        /** Null if the queries are so few that the keys are read where they lie. */
        final @Nullable PackedFactor keysAcross;

        final int blockRows = Math.min(Math.clamp(CACHED_SCORES / stride, BLOCK / 2, BLOCK) & -8, queries);
        final Matrix weights;
        final long spare;
        final long factors;

        Head(long index, Multiplier multiplier, Workspace space) {
            this.multiplier = multiplier;
            this.index = index;
            this.space = space;
            this.q = Matrix.of(query, index);
            this.keysAcross =
                    queries <= FEW_QUERIES ? null : packed(Matrix.of(key, index).transposed(), width, keys);
            this.weights = block();
            this.spare = space.floats(stride);
            this.factors = space.floats(stride);
        }

        void forward(Matrix out) {
            Matrix v = Matrix.of(value, index);
            PackedFactor values = keysAcross == null ? null : packed(v, keys, valueWidth);
            for (int first = 0; first < queries; first += blockRows) {
                int rows = Math.min(blockRows, queries - first);
                int seen = weigh(first, rows);
                for (int row = 0; row < rows && dropout != null; row++) {
                    drop(weights.row(row), drawFactors(dropout, first + row));
                }
                if (values == null) {
                    FewRows.multiply(weights, v, out, rows, valueWidth, seen, space);
                } else {
                    values.multiply(weights, out.from(first, 0), rows, valueWidth, seen, space);
                }
            }
        }

        /** Draws the factors of the keys that a query sees, and returns how many those are. */
        private int drawFactors(Dropout chosen, long queryIndex) {
            chosen.factors(factors, (index * queries + queryIndex) * keys, Simd.roundUp(visible(queryIndex), LANES));
            return visible(queryIndex);
        }

        private void drop(long values, int n) {
            Vectors.scaledWhere(values, factors, values, factors, n);
        }

        void backward(Matrix gradient, Matrix ofQuery, Matrix ofKey, Matrix ofValue) {
            PackedFactor k = packed(Matrix.of(key, index), keys, width);
            PackedFactor valuesAcross = packed(Matrix.of(value, index).transposed(), valueWidth, keys);
            Matrix ofScores = block();
            Matrix keySums = Matrix.zeros(stride, Simd.roundUp(width, PADDING), space);
            Matrix valueSums = Matrix.zeros(stride, Simd.roundUp(valueWidth, PADDING), space);
            for (int first = 0; first < queries; first += blockRows) {
                int rows = Math.min(blockRows, queries - first);
                int seen = weigh(first, rows);
                int padded = Simd.roundUp(seen, PADDING);
                Matrix dy = gradient.from(first, 0);
                valuesAcross.multiply(dy, ofScores, rows, padded, valueWidth, space);
                for (int row = 0; row < rows; row++) {
                    int visible = visible(first + row);
                    Vectors.fill(ofScores.row(row) + 4L * visible, 0, padded - visible);
                    int drawn = dropout == null ? 0 : drawFactors(dropout, first + row);
                    drop(ofScores.row(row), drawn);
                    Softmax.gradient(ofScores.row(row), ofScores.row(row), weights.row(row), scale, spare, padded);
                    drop(weights.row(row), drawn);
                }
                // The micro-kernel reads the two large blocks across, where they lie, and the sums pass through the
                // cache in order.
                multiplier.multiply(weights.transposed(), dy, valueSums, valueSums, padded, valueWidth, rows, space);
                k.multiply(ofScores, ofQuery.from(first, 0), rows, width, seen, space);
                multiplier.multiply(
                        ofScores.transposed(), q.from(first, 0), keySums, keySums, padded, width, rows, space);
            }
            for (int row = 0; row < keys; row++) {
                ofKey.write(row, width, keySums.row(row), space);
                ofValue.write(row, valueWidth, valueSums.row(row), space);
            }
        }

        /** Fills in the weights of a block of queries, and returns for how many keys: at least those that they see. */
        private int weigh(int first, int rows) {
            int step = Simd.roundUp(Math.ceilDiv(stride - 16, MOST_WIDTHS), PADDING);
            int seen = Math.min(Simd.roundUp(Math.max(visible(first + rows - 1), 1), step), keys);
            int padded = Simd.roundUp(seen, PADDING);
            if (keysAcross == null) {
                FewRows.multiply(q, Matrix.of(key, index).transposed(), weights, rows, seen, width, space);
            } else {
                keysAcross.multiply(q.from(first, 0), weights, rows, padded, width, space);
            }
            Matrix added = mask == null ? null : Matrix.of(mask, index).from(first, 0);
            for (int row = 0; row < rows; row++) {
                long scores = weights.row(row);
                int visible = visible(first + row);
                int n = Simd.roundUp(visible, PADDING);
                if (added == null) {
                    Vectors.scale(scores, scores, scale, n);
                } else if (added.stored() == DType.BOOL) {
                    scaleAndHide(scores, scale, added.read(row, visible, spare, space), visible);
                } else {
                    Vectors.addScaled(scores, scores, scale, added.read(row, visible, spare, space), visible);
                }
                Vectors.fill(scores + 4L * visible, Float.NEGATIVE_INFINITY, n - visible);
                // A query that sees no key has only zeros, in place of softmax's NaN.
                float largest = n == 0 ? 0 : Math.max(RowFolds.largest(scores, n), -Float.MAX_VALUE);
                float sum = Softmax.exponentials(scores, scores, largest, n);
                Vectors.scale(scores, scores, sum == 0 ? 0 : 1 / sum, n);
                Vectors.fill(scores + 4L * n, 0, padded - n);
            }
            return seen;
        }

        private Matrix block() {
            return Matrix.floats(space.floats((long) blockRows * stride), stride);
        }

        private int visible(long queryIndex) {
            return Math.clamp(queryIndex + reach + 1, 0, keys);
        }

        /** An accelerator gets a padded copy, so that it sees few shapes. */
        private PackedFactor packed(Matrix source, int rows, int columns) {
            return new PackedFactor(
                    multiplier,
                    multiplier.accelerator() == null ? source : copy(source, rows, columns),
                    rows,
                    columns,
                    space);
        }

        /** Returns a matrix as row-major f32, its rows padded with zeros. */
        private Matrix copy(Matrix source, int rows, int columns) {
            int padded = Simd.roundUp(columns, PADDING);
            Matrix copy = Matrix.floats(space.floats((long) rows * (padded + 16)), padded + 16);
            GemmPacking.packRows(source, rows, columns, copy.address(), padded + 16, space);
            for (int row = 0; row < rows && columns < padded; row++) {
                Vectors.fill(copy.row(row) + 4L * columns, 0, padded - columns);
            }
            return copy;
        }
    }
}
