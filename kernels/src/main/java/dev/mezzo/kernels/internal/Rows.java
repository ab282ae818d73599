package dev.mezzo.kernels.internal;

import static dev.mezzo.kernels.internal.Simd.FLOATS;
import static dev.mezzo.kernels.internal.Simd.LANES;
import static dev.mezzo.kernels.internal.Simd.load;
import static jdk.incubator.vector.VectorOperators.MAX;
import static jdk.incubator.vector.VectorOperators.MIN;

import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.VectorShuffle;

/** Reduces exactly {@code n} contiguous floats, in an order that is the same at every vector width. */
final class Rows {
    /** Sums run in 16 logical lanes, however many vectors that takes, and add two values to each per step. */
    private static final int STEP = 32;

    private static final int BLOCK = 2048;

    private static final VectorShuffle<Float> SWAP_8 = swapping(8);
    private static final VectorShuffle<Float> SWAP_4 = swapping(4);
    private static final VectorShuffle<Float> SWAP_2 = swapping(2);
    private static final VectorShuffle<Float> SWAP_1 = swapping(1);

    private Rows() {}

    private static VectorShuffle<Float> swapping(int distance) {
        return VectorShuffle.fromOp(FLOATS, lane -> (lane ^ distance) % LANES);
    }

    static float sum(long x, int n) {
        int whole = n & -STEP;
        double total = 0;
        for (int done = 0; done < whole; done += BLOCK) {
            total += sumOfSteps(x + 4L * done, Math.min(BLOCK, whole - done));
        }
        for (int i = whole; i < n; i++) {
            total += Raw.getFloat(x, i);
        }
        return (float) total;
    }

    private static float sumOfSteps(long x, int n) {
        FloatVector from0 = FloatVector.zero(FLOATS);
        FloatVector from4 = from0;
        FloatVector from8 = from0;
        FloatVector from12 = from0;
        for (int i = 0; i < n; i += STEP) {
            from0 = from0.add(load(x, i).add(load(x + 64, i)));
            if (LANES <= 8) {
                from8 = from8.add(load(x + 32, i).add(load(x + 96, i)));
            }
            if (LANES == 4) {
                from4 = from4.add(load(x + 16, i).add(load(x + 80, i)));
                from12 = from12.add(load(x + 48, i).add(load(x + 112, i)));
            }
        }
        // Folds the logical lanes in halves: 8 apart, then 4, 2 and 1.
        FloatVector sum = from0.add(LANES <= 8 ? from8 : from0.rearrange(SWAP_8));
        sum = sum.add(LANES == 4 ? from4.add(from12) : sum.rearrange(SWAP_4));
        sum = sum.add(sum.rearrange(SWAP_2));
        return sum.add(sum.rearrange(SWAP_1)).lane(0);
    }

    /** Returns the largest of at least one value; beside NaN, either that or NaN. */
    static float largest(long x, int n) {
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
    static int group(int n) {
        return n > 0 && n % LANES == 0 ? Math.max(Workspace.TILE / n, 1) : 1;
    }

    /** Returns {@code size} as the length of a row that a kernel holds whole. */
    static int length(String operation, long size) {
        if (size > Raw.MAX_INDEX / 2) {
            throw new IllegalArgumentException("%s: a row of %d elements is beyond the limit of %d; split the dimension"
                    .formatted(operation, size, Raw.MAX_INDEX / 2));
        }
        return (int) size;
    }
}
