package dev.mezzo.kernels.internal.reduce;

import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static jdk.incubator.vector.VectorOperators.ASHR;
import static jdk.incubator.vector.VectorOperators.LSHR;
import static jdk.incubator.vector.VectorOperators.MAX;
import static jdk.incubator.vector.VectorOperators.MIN;
import static jdk.incubator.vector.VectorOperators.NE;
import static jdk.incubator.vector.VectorOperators.XOR;

import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Simd;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.VectorMask;

/** What the kernels that work on whole rows share. */
public final class RowFolds {
    private static final int INFINITY = 0x7F800000;

    /** The most elements of a group of several rows. */
    private static final int MOST_ELEMENTS = 1 << 17;

    private RowFolds() {}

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
     * overlap their sums, and spreads the cost of a codec's call. Rows that lie across memory share cache lines.
     */
    public static int group(int n, Operand... operands) {
        int group = Math.max(Workspace.TILE / Math.max(n, 1), 1);
        for (Operand operand : operands) {
            if (operand.liesAcross()) {
                group = Math.max(
                        group,
                        Math.clamp(
                                MOST_ELEMENTS / Math.max(n, 1),
                                1,
                                Math.max(16, 64 / operand.stored().byteSize())));
            }
        }
        return group;
    }

    /** Returns the largest or the smallest of at least one value, as {@link Math#max} and {@link Math#min} choose. */
    public static float extreme(long x, int n, boolean largest) {
        IntVector high = IntVector.broadcast(Simd.INTS, ordered(Raw.getInt(x, 0)));
        IntVector low = high;
        int last = n - LANES;
        for (int i = 0; i < n && last >= 0; i += LANES) {
            IntVector bits = Simd.loadBits(x, Math.min(i, last));
            IntVector keys = bits.lanewise(XOR, bits.lanewise(ASHR, 31).lanewise(LSHR, 1));
            high = high.max(keys);
            low = low.min(keys);
        }
        int highest = high.reduceLanes(MAX);
        int lowest = low.reduceLanes(MIN);
        for (int i = 0; i < n && last < 0; i++) {
            highest = Math.max(highest, ordered(Raw.getInt(x, i)));
            lowest = Math.min(lowest, ordered(Raw.getInt(x, i)));
        }
        boolean nan = highest > INFINITY || lowest < ~INFINITY;
        return nan ? Float.NaN : Float.intBitsToFloat(ordered(largest ? highest : lowest));
    }

    /** Turns a float's bits into an int that sorts as the float does, and back. NaN lies beyond either infinity. */
    static int ordered(int bits) {
        return bits ^ (bits >> 31 >>> 1);
    }

    /** Returns the first place of a value or of NaN. Another thread may have overwritten it, which gives the last place. */
    static int find(long x, int n, float value) {
        for (int i = 0; i < n; i += LANES) {
            FloatVector values = Simd.load(x, i);
            VectorMask<Float> found = values.eq(value).or(values.compare(NE, values));
            if (found.anyTrue()) {
                return Math.min(i + found.firstTrue(), n - 1);
            }
        }
        return n - 1;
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
