package dev.mezzo.kernels.internal;

import static dev.mezzo.kernels.internal.Domain.FLOAT;

/** Softmax and log-softmax along the last dimension, in f32. */
public final class Softmax {
    private Softmax() {}

    public static void forward(Operand in, Operand out, boolean logarithmic) {
        int n = Rows.length("softmax", in.size(-1));
        int group = Rows.group(n);
        Workers.split(in.count() / Math.max(n, 1), 4L * n, (from, to, space) -> {
            long shifted = space.floats((long) group * n);
            long powers = logarithmic ? space.floats((long) group * n) : shifted;
            for (long first = from; first < to; first += group) {
                int count = (int) Math.min(group, to - first) * n;
                long x = in.read(FLOAT, first * n, count, shifted, space);
                long y = out.target(FLOAT, first * n, count, shifted);
                for (long row = 0; row < 4L * count; row += 4L * n) {
                    Vectors.shiftScale(shifted + row, x + row, -Rows.largest(x + row, n), 1f, n);
                }
                Functions.exp(powers, shifted, count);
                for (long row = 0; row < 4L * count; row += 4L * n) {
                    float sum = Rows.sum(powers + row, n);
                    if (logarithmic) {
                        Vectors.shiftScale(y + row, shifted + row, (float) -StrictMath.log(sum), 1f, n);
                    } else {
                        Vectors.scale(y + row, powers + row, 1 / sum, n);
                    }
                }
                out.write(FLOAT, first * n, count, y, space);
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
                    Functions.exp(result, y, n);
                    Vectors.addScaled(dx, result, -Rows.sum(dy, n), dy, n);
                } else {
                    gradient(dx, dy, y, 1f, result, n);
                }
                out.write(FLOAT, row * n, n, dx, space);
            }
        });
    }

    /** Writes e^(x - largest) and returns the sum. May work in place. */
    static float exponentials(long out, long x, float largest, int n) {
        Vectors.shiftScale(out, x, -largest, 1f, n);
        Functions.exp(out, out, n);
        return Rows.sum(out, n);
    }

    /** Writes {@code scale * y * (dy - sum(dy * y))}. Either of {@code dy} and {@code spare} may be {@code out}. */
    static void gradient(long out, long dy, long y, float scale, long spare, int n) {
        Vectors.mul(spare, dy, y, n);
        Vectors.shiftScale(spare, dy, -Rows.sum(spare, n), scale, n);
        Vectors.mul(out, spare, y, n);
    }
}
