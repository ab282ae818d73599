package dev.mezzo.kernels.internal.nn;

import static dev.mezzo.kernels.internal.simd.Domain.FLOAT;

import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.pointwise.Exponential;
import dev.mezzo.kernels.internal.reduce.Rows;
import dev.mezzo.kernels.internal.reduce.Sums;
import dev.mezzo.kernels.internal.simd.Vectors;

/** Softmax and log-softmax along the last dimension, in f32. */
public final class Softmax {
    private Softmax() {}

    public static void forward(Operand in, Operand out, boolean logarithmic) {
        int n = Rows.length("softmax", in.size(-1));
        int group = Rows.group(n);
        Workers.split(in.count() / Math.max(n, 1), 4L * n, (from, to, space) -> {
            long tile = space.floats((long) group * n);
            long powers = logarithmic ? space.floats((long) group * n) : tile;
            float[] perRow = new float[group];
            for (long first = from; first < to; first += group) {
                int rows = (int) Math.min(group, to - first);
                long x = in.read(FLOAT, first * n, rows * n, tile, space);
                long y = out.target(FLOAT, first * n, rows * n, tile);
                for (int row = 0; row < rows; row++) {
                    perRow[row] = Rows.largest(x + 4L * n * row, n);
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
        int n = Rows.length("softmax", out.size(-1));
        Workers.split(out.count() / Math.max(n, 1), 4L * n, (from, to, space) -> {
            long gradientTile = space.floats(n);
            long outputTile = space.floats(n);
            long result = space.floats(n);
            for (long row = from; row < to; row++) {
                long dy = gradient.read(FLOAT, row * n, n, gradientTile, space);
                long y = output.read(FLOAT, row * n, n, outputTile, space);
                long dx = out.target(FLOAT, row * n, n, result);
                if (logarithmic) {
                    Exponential.exp(result, y, n);
                    Vectors.addScaled(dx, result, -Sums.of(dy, n), dy, n);
                } else {
                    gradient(dx, dy, y, 1f, result, n);
                }
                out.write(FLOAT, row * n, n, dx, space);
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
