package dev.mezzo.kernels.internal;

import static dev.mezzo.kernels.internal.Domain.FLOAT;

/** Softmax and log-softmax along the last dimension, in f32. */
public final class Softmax {
    private Softmax() {}

    public static void forward(Operand in, Operand out, boolean logarithmic) {
        int n = Rows.length("softmax", in.size(-1));
        Workers.split(in.count() / Math.max(n, 1), 4L * n, (from, to, space) -> {
            long tile = space.floats(n);
            long result = space.floats(n);
            for (long row = from; row < to; row++) {
                long x = in.read(FLOAT, row * n, n, tile, space);
                long y = out.target(FLOAT, row * n, n, result);
                float largest = Rows.largest(x, n);
                float sum = exponentials(result, x, largest, n);
                if (logarithmic) {
                    Vectors.shiftScale(result, x, -largest, 1f, n);
                    Vectors.shiftScale(y, result, (float) -StrictMath.log(sum), 1f, n);
                } else {
                    Vectors.scale(y, result, 1 / sum, n);
                }
                out.write(FLOAT, row * n, n, y, space);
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
