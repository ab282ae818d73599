package dev.mezzo.kernels.internal.nn;

import static dev.mezzo.kernels.internal.simd.Domain.FLOAT;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.load;
import static dev.mezzo.kernels.internal.simd.Simd.store;

import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.reduce.RowFolds;

/** Turns each row's element i and element i + half as a point in the plane, in f32. Cosines and sines have rows of half the length. */
public record Rotation(Operand cos, Operand sin) {
    /** Turns forwards if {@code direction} is 1, and back if it is -1. */
    public void turn(Operand in, float direction, Operand out) {
        int n = RowFolds.length("rotary", in.size(-1));
        int half = n / 2;
        int group = Math.max(Workspace.TILE / n, 1);
        Workers.split(in.count() / n, 2L * n, (from, to, space) -> {
            long inTile = space.floats((long) group * n);
            long cosTile = space.floats((long) group * half);
            long sinTile = space.floats((long) group * half);
            long outTile = space.floats((long) group * n);
            for (long first = from; first < to; first += group) {
                int rows = (int) Math.min(group, to - first);
                long x = in.read(FLOAT, first * n, rows * n, inTile, space);
                long c = cos.read(FLOAT, first * half, rows * half, cosTile, space);
                long s = sin.read(FLOAT, first * half, rows * half, sinTile, space);
                // A half that ends inside a vector spills into the next, which is written after it.
                long y = half % LANES == 0 ? out.target(FLOAT, first * n, rows * n, outTile) : outTile;
                for (int row = 0; row < rows; row++) {
                    long low = 4L * n * row;
                    long high = low + 4L * half;
                    long angle = 4L * half * row;
                    mix(y + low, x + low, c + angle, x + high, s + angle, -direction, half);
                    mix(y + high, x + high, c + angle, x + low, s + angle, direction, half);
                }
                out.write(FLOAT, first * n, rows * n, y, space);
            }
        });
    }

    private static void mix(long out, long own, long cos, long partner, long sin, float sign, int n) {
        for (int i = 0; i < n; i += LANES) {
            store(
                    out,
                    i,
                    load(own, i)
                            .fma(load(cos, i), load(partner, i).mul(load(sin, i).mul(sign))));
        }
    }
}
