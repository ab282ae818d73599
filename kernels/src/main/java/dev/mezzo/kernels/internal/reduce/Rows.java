package dev.mezzo.kernels.internal.reduce;

import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static jdk.incubator.vector.VectorOperators.MAX;
import static jdk.incubator.vector.VectorOperators.MIN;

import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Simd;
import jdk.incubator.vector.IntVector;

/** What the kernels that work on whole rows share. */
public final class Rows {
    private Rows() {}

    /** Returns the largest of at least one value; beside NaN, either that or NaN. */
    public static float largest(long x, int n) {
        // As ints, positive floats keep their order and negative ones reverse it. Ints are much quicker to compare.
        int whole = n & -LANES;
        IntVector high = IntVector.broadcast(Simd.INTS, Raw.getInt(x, 0));
        IntVector low = high;
        for (int i = 0; i < whole; i += LANES) {
            IntVector bits = Simd.loadBits(x, i);
            high = high.max(bits);
            low = low.min(bits);
        }
        int highest = high.reduceLanes(MAX);
        int lowest = low.reduceLanes(MIN);
        for (int i = whole; i < n; i++) {
            highest = Math.max(highest, Raw.getInt(x, i));
            lowest = Math.min(lowest, Raw.getInt(x, i));
        }
        return Float.intBitsToFloat(highest >= 0 ? highest : lowest);
    }

    /**
     * Returns how many rows of length {@code n} a kernel takes at once. Running each phase over several lets the CPU
     * overlap their sums, and spreads the cost of a codec's call. Rows that end inside a vector go singly.
     */
    public static int group(int n) {
        return n > 0 && n % LANES == 0 ? Math.max(Workspace.TILE / n, 1) : 1;
    }

    /** Returns {@code size} as the length of a row that a kernel holds whole. */
    public static int length(String operation, long size) {
        if (size > Raw.MAX_INDEX / 2) {
            throw new IllegalArgumentException("%s: a row of %d elements is beyond the limit of %d; split the dimension"
                    .formatted(operation, size, Raw.MAX_INDEX / 2));
        }
        return (int) size;
    }
}
