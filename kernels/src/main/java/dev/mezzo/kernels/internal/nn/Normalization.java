package dev.mezzo.kernels.internal.nn;

import static dev.mezzo.kernels.internal.simd.Domain.FLOAT;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.load;
import static dev.mezzo.kernels.internal.simd.Simd.splat;
import static dev.mezzo.kernels.internal.simd.Simd.store;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.pointwise.Formula;
import dev.mezzo.kernels.internal.reduce.Reduce;
import dev.mezzo.kernels.internal.reduce.RowFolds;
import dev.mezzo.kernels.internal.reduce.Sums;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Vectors;

/**
 * Layer norm, or RMS norm when not {@code centred}, over rows as long as the weight, in f32. Backward works out each
 * row's statistics again, which costs little while the row is in cache.
 */
public record Normalization(Operand in, Operand weight, float epsilon, boolean centred) {
    /** The rows whose contributions to the parameters' gradients are summed as one block. */
    private static final int BLOCK = 64;

    /** Below this, squares that f32 lost could have mattered. */
    private static final double LEAST_VARIANCE = 0x1p-100;

    private int length() {
        return RowFolds.length(centred ? "layerNorm" : "rmsNorm", weight.count());
    }

    public void forward(Operand bias, Operand out) {
        int n = length();
        Workers.split(in.count() / Math.max(n, 1), 2L * n, (from, to, space) -> {
            long w = weight.read(FLOAT, 0, n, space.floats(n), space);
            long b = bias.read(FLOAT, 0, n, space.floats(n), space);
            int group = RowFolds.group(n, in);
            long tile = space.floats((long) group * n);
            // Whole vectors spill out of a ragged row into the next, so there no phase writes where it reads.
            boolean ragged = n % LANES != 0;
            long shifted = ragged ? space.floats((long) group * n) : tile;
            long results = ragged ? space.floats((long) group * n) : tile;
            Statistics statistics = new Statistics(group);
            for (long first = from; first < to; first += group) {
                int rows = (int) Math.min(group, to - first);
                long x = in.read(FLOAT, first * n, rows * n, tile, space);
                measure(x, rows, shifted, statistics);
                long y = ragged ? results : out.target(FLOAT, first * n, rows * n, results);
                for (int row = 0; row < rows; row++) {
                    long values = statistics.values[row];
                    affine(y + 4L * n * row, values, statistics.means[row], statistics.scales[row], w, b, n);
                }
                out.write(FLOAT, first * n, rows * n, y, space);
            }
        });
    }

    /** Writes the gradients of the input, the weight and the bias. There is at least one element. */
    public void backward(Operand gradient, Operand ofInput, Operand ofWeight, Operand ofBias) {
        int n = length();
        long rows = in.count() / n;
        long blocks = Math.ceilDiv(rows, BLOCK);
        try (Workspace shared = Workspace.borrow()) {
            Operand weightSums = Operand.scratch(shared, DType.F32, blocks, n);
            Operand biasSums = Operand.scratch(shared, DType.F32, blocks, n);
            Workers.split(blocks, 4L * BLOCK * n, (from, to, space) -> {
                for (long block = from; block < to; block++) {
                    long mark = space.mark();
                    long dw = space.floats(n);
                    long db = space.floats(n);
                    backwardRows(gradient, ofInput, block * BLOCK, Math.min(rows, (block + 1) * BLOCK), dw, db, space);
                    weightSums.write(FLOAT, block * n, n, dw, space);
                    biasSums.write(FLOAT, block * n, n, db, space);
                    space.rewind(mark);
                }
            });
            Reduce.fold(Formula.ADD, weightSums, blocks, n, ofWeight);
            Reduce.fold(Formula.ADD, biasSums, blocks, n, ofBias);
        }
    }

    private void backwardRows(Operand gradient, Operand out, long from, long to, long dw, long db, Workspace space) {
        int n = length();
        long w = weight.read(FLOAT, 0, n, space.floats(n), space);
        long normalised = space.floats(n);
        long tile = space.floats(n);
        Statistics statistics = new Statistics(1);
        Vectors.fill(dw, 0, n);
        Vectors.fill(db, 0, n);
        for (long row = from; row < to; row++) {
            measure(in.read(FLOAT, row * n, n, normalised, space), 1, normalised, statistics);
            float scale = statistics.scales[0];
            Vectors.shiftScale(normalised, statistics.values[0], -statistics.means[0], scale, n);
            long dy = gradient.read(FLOAT, row * n, n, tile, space);
            Vectors.fma(dw, dy, normalised, dw, n);
            Vectors.add(db, db, dy, n);
            Vectors.mul(tile, dy, w, n);
            float mean = centred ? Sums.of(tile, n) / n : 0;
            Vectors.addScaled(tile, normalised, -Sums.ofProducts(tile, normalised, n) / n, tile, n);
            long dx = out.target(FLOAT, row * n, n, tile);
            Vectors.shiftScale(dx, tile, -mean, statistics.slopes[0], n);
            out.write(FLOAT, row * n, n, dx, space);
        }
    }

    /** For each row of a group: where its values are, their mean, the factor that normalises them, and that factor for the row as it was given. */
    private static final class Statistics {
        final long[] values;
        final float[] means;
        final float[] scales;
        final float[] slopes;

        Statistics(int rows) {
            values = new long[rows];
            means = new float[rows];
            scales = new float[rows];
            slopes = new float[rows];
        }
    }

    /** Finds the statistics of the rows at {@code x}. Some may move to the same place in the tile, shifted. */
    private void measure(long x, int rows, long tile, Statistics out) {
        int n = length();
        for (int row = 0; row < rows; row++) {
            out.values[row] = x + 4L * n * row;
            out.means[row] = centred ? Sums.of(out.values[row], n) / n : 0;
        }
        for (int row = 0; row < rows; row++) {
            double mean = out.means[row];
            double variance = (double) Sums.ofSquaredDeviations(out.values[row], out.means[row], n) / n;
            if (!(variance + epsilon > LEAST_VARIANCE && variance < Float.MAX_VALUE)) {
                measureInF64(out.values[row], row, tile + 4L * n * row, out);
                continue;
            }
            // The rounding of a mean that dwarfs the spread would pass for a deviation, so it is taken out as well.
            if (mean * mean > 16 * variance) {
                long shifted = tile + 4L * n * row;
                Vectors.shiftScale(shifted, out.values[row], -out.means[row], 1f, n);
                out.values[row] = shifted;
                out.means[row] = Sums.of(shifted, n) / n;
                variance = (double) Sums.ofSquaredDeviations(shifted, out.means[row], n) / n;
            }
            out.scales[row] = (float) (1 / Math.sqrt(variance + epsilon));
            out.slopes[row] = out.scales[row];
        }
    }

    /** Normalises a row into the tile in f64, where no square of an f32 overflows or vanishes. */
    private void measureInF64(long x, int row, long tile, Statistics out) {
        int n = length();
        double first = centred ? Raw.getFloat(x, 0) : 0;
        double offset = 0;
        for (int i = 0; centred && i < n; i++) {
            offset += Raw.getFloat(x, i) - first;
        }
        double mean = first + offset / n;
        double squares = 0;
        for (int i = 0; i < n; i++) {
            squares += (Raw.getFloat(x, i) - mean) * (Raw.getFloat(x, i) - mean);
        }
        double scale = 1 / Math.sqrt(squares / n + epsilon);
        for (int i = 0; i < n; i++) {
            Raw.setFloat(tile, i, (float) ((Raw.getFloat(x, i) - mean) * scale));
        }
        out.values[row] = tile;
        out.means[row] = 0;
        out.scales[row] = 1;
        out.slopes[row] = (float) scale;
    }

    private static void affine(long out, long x, float mean, float scale, long weight, long bias, int n) {
        for (int i = 0; i < n; i += LANES) {
            store(out, i, load(x, i).sub(mean).mul(splat(scale)).fma(load(weight, i), load(bias, i)));
        }
    }
}
