package dev.mezzo.kernels.internal.matmul;

import static dev.mezzo.kernels.internal.simd.Raw.ADDRESS_MASK;
import static dev.mezzo.kernels.internal.simd.Raw.ALL;
import static dev.mezzo.kernels.internal.simd.Simd.FLOATS;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.ORDER;
import static dev.mezzo.kernels.internal.simd.Simd.VECTOR_BYTES;
import static dev.mezzo.kernels.internal.simd.Simd.load;
import static dev.mezzo.kernels.internal.simd.Simd.splat;
import static dev.mezzo.kernels.internal.simd.Simd.store;

import dev.mezzo.kernels.internal.parallel.Primer;
import dev.mezzo.kernels.internal.simd.Inline;
import java.lang.foreign.ValueLayout;
import jdk.incubator.vector.FloatVector;

/**
 * The {@link MicroKernel} for twice as many rows, on a CPU with 32 vector registers. It gives the same bits, and reads
 * half as much of B from the L2 cache for each multiply-add. Its tests of {@code row} serve as they do there.
 */
public final class TallKernel {
    public static final boolean SERVES = LANES == 16;
    public static final int ROWS = 2 * MicroKernel.ROWS;
    static final Primer PRIMER = new Primer(zeros -> multiply(zeros, zeros, 8, zeros, 0, zeros, 0, zeros));

    private static final int A_STEP = 4 * MicroKernel.A_STRIDE;

    private TallKernel() {}

    /** As {@link MicroKernel#multiply}. */
    public static void multiply(
            long a, long b, int depth, long addend, long addendStep, long c, long cStep, long spare) {
        sum(a, b, depth, spare);
        finish(spare, addend, addendStep, c, cStep);
    }

    private static void sum(long a, long b, int depth, long sums) {
        long column = a & ADDRESS_MASK;
        long row = b & ADDRESS_MASK;
        FloatVector zero = FloatVector.zero(FLOATS);
        FloatVector left0 = zero, right0 = zero;
        FloatVector left1 = zero, right1 = zero;
        FloatVector left2 = zero, right2 = zero;
        FloatVector left3 = zero, right3 = zero;
        FloatVector left4 = zero, right4 = zero;
        FloatVector left5 = zero, right5 = zero;
        FloatVector left6 = zero, right6 = zero;
        FloatVector left7 = zero, right7 = zero;
        FloatVector left8 = zero, right8 = zero;
        FloatVector left9 = zero, right9 = zero;
        FloatVector left10 = zero, right10 = zero;
        FloatVector left11 = zero, right11 = zero;
        for (int p = 0; p < depth; p++) {
            FloatVector left = FloatVector.fromMemorySegment(FLOATS, ALL, row, ORDER);
            FloatVector right = FloatVector.fromMemorySegment(FLOATS, ALL, row + VECTOR_BYTES, ORDER);
            FloatVector x = factor(column, 0);
            left0 = left.fma(x, left0);
            right0 = right.fma(x, right0);
            x = factor(column, 1);
            left1 = left.fma(x, left1);
            right1 = right.fma(x, right1);
            x = factor(column, 2);
            left2 = left.fma(x, left2);
            right2 = right.fma(x, right2);
            x = factor(column, 3);
            left3 = left.fma(x, left3);
            right3 = right.fma(x, right3);
            if (row == 1) break;
            x = factor(column, 4);
            left4 = left.fma(x, left4);
            right4 = right.fma(x, right4);
            x = factor(column, 5);
            left5 = left.fma(x, left5);
            right5 = right.fma(x, right5);
            x = factor(column, 6);
            left6 = left.fma(x, left6);
            right6 = right.fma(x, right6);
            x = factor(column, 7);
            left7 = left.fma(x, left7);
            right7 = right.fma(x, right7);
            if (row == 2) break;
            x = factor(column, 8);
            left8 = left.fma(x, left8);
            right8 = right.fma(x, right8);
            x = factor(column, 9);
            left9 = left.fma(x, left9);
            right9 = right.fma(x, right9);
            x = factor(column, 10);
            left10 = left.fma(x, left10);
            right10 = right.fma(x, right10);
            x = factor(column, 11);
            left11 = left.fma(x, left11);
            right11 = right.fma(x, right11);
            column = (column + 4) & ADDRESS_MASK;
            row = (row + 2L * VECTOR_BYTES) & ADDRESS_MASK;
        }
        long to = sums & ADDRESS_MASK;
        keep(left0, right0, to, 0);
        keep(left1, right1, to, 1);
        keep(left2, right2, to, 2);
        keep(left3, right3, to, 3);
        keep(left4, right4, to, 4);
        keep(left5, right5, to, 5);
        keep(left6, right6, to, 6);
        keep(left7, right7, to, 7);
        keep(left8, right8, to, 8);
        keep(left9, right9, to, 9);
        keep(left10, right10, to, 10);
        keep(left11, right11, to, 11);
    }

    @Inline
    private static FloatVector factor(long column, long row) {
        return splat(ALL.get(ValueLayout.JAVA_FLOAT_UNALIGNED, column + row * A_STEP));
    }

    @Inline
    private static void keep(FloatVector left, FloatVector right, long sums, long row) {
        left.intoMemorySegment(ALL, sums + 2 * row * VECTOR_BYTES, ORDER);
        right.intoMemorySegment(ALL, sums + (2 * row + 1) * VECTOR_BYTES, ORDER);
    }

    /** Adds the addend in a loop of its own. C2 takes far too long over one method that does both. */
    private static void finish(long sums, long addend, long addendStep, long c, long cStep) {
        for (int row = 0; row < ROWS; row++) {
            store(c + row * cStep, 0, load(sums, 2 * LANES * row).add(load(addend + row * addendStep, 0)));
            store(
                    c + row * cStep,
                    LANES,
                    load(sums, 2 * LANES * row + LANES).add(load(addend + row * addendStep, LANES)));
        }
    }
}
