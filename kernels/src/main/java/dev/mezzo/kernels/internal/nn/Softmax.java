package dev.mezzo.kernels.internal.nn;

import static dev.mezzo.kernels.internal.simd.Domain.FLOAT;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;

import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.pointwise.Exponential;
import dev.mezzo.kernels.internal.reduce.RowFolds;
import dev.mezzo.kernels.internal.reduce.Sums;
import dev.mezzo.kernels.internal.simd.Vectors;

/** Softmax and log-softmax along the last dimension, in f32. */
public final class Softmax {
    private Softmax() {}

    public static void forward(Operand in, Operand out, boolean logarithmic) {
        int n = RowFolds.length("softmax", in.size(-1));
        int group = RowFolds.group(n, in, out);
        Workers.split(in.count() / Math.max(n, 1), 4L * n, (from, to, space) -> {
            long tile = space.floats((long) group * n);
            // Whole vectors spill out of a ragged row into the next, so there no phase writes where it reads.
            boolean ragged = n % LANES != 0;
            long powers = logarithmic || ragged ? space.floats((long) group * n) : tile;
            long results = ragged ? space.floats((long) group * n) : tile;
            float[] perRow = new float[group];
            for (long first = from; first < to; first += group) {
                int rows = (int) Math.min(group, to - first);
                long x = in.read(FLOAT, first * n, rows * n, tile, space);
                long y = ragged ? results : out.target(FLOAT, first * n, rows * n, results);
                for (int row = 0; row < rows; row++) {
                    perRow[row] = RowFolds.largest(x + 4L * n * row, n);
                }
                for (int row = 0; row < rows; row++) {
                    Exponential.belowPeak(powers + 4L * n * row, x + 4L * n * row, perRow[row], n);
                }
                for (int row = 0; row < rows; row++) {
                    long offset = 4L * n * row;
                    float sum = Sums.of(powers + offset, n);
                    if (logarithmic) {
                        Vectors.shiftScale(y + offset, x + offset, -perRow[row], 1f, n);
                        Vectors.shiftScale(y + offset, y + offset, (float) -StrictMath.log(sum), 1f, n);
                    } else {
                        Vectors.scale(y + offset, powers + offset, 1 / sum, n);
                    }
                }
                out.write(FLOAT, first * n, rows * n, y, space);
            }
        });
    }

    public static void backward(Operand gradient, Operand output, Operand out, boolean logarithmic) {
        int n = RowFolds.length("softmax", out.size(-1));
        int group = RowFolds.group(n, gradient, output, out);
        Workers.split(out.count() / Math.max(n, 1), 4L * n, (from, to, space) -> {
            long gradientTile = space.floats((long) group * n);
            long outputTile = space.floats((long) group * n);
            long results = space.floats((long) group * n);
            long spare = space.floats(n);
            for (long first = from; first < to; first += group) {
                int count = (int) Math.min(group, to - first) * n;
                long dy = gradient.read(FLOAT, first * n, count, gradientTile, space);
                long y = output.read(FLOAT, first * n, count, outputTile, space);
                long dx = n % LANES == 0 ? out.target(FLOAT, first * n, count, results) : results;
                for (long offset = 0; offset < 4L * count; offset += 4L * n) {
                    if (logarithmic) {
                        Exponential.exp(spare, y + offset, n);
                        Vectors.addScaled(dx + offset, spare, -Sums.of(dy + offset, n), dy + offset, n);
                    } else {
                        gradient(dx + offset, dy + offset, y + offset, 1f, spare, n);
                    }
                }
                out.write(FLOAT, first * n, count, dx, space);
            }
        });
    }

    /** Writes e^(x - largest) and returns the sum. May work in place. */
    static float exponentials(long out, long x, float largest, int n) {
        Exponential.belowPeak(out, x, largest, n);
        return Sums.of(out, n);
    }

    /** Writes {@code scale * y * (dy - sum(dy * y))}. Either of {@code dy} and {@code spare} may be {@code out}. */
    static void gradient(long out, long dy, long y, float scale, long spare, int n) {
        Vectors.shiftScale(spare, dy, -Sums.ofProducts(dy, y, n), scale, n);
        Vectors.mul(out, spare, y, n);
    }
}
