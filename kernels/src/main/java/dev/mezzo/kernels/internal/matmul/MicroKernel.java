package dev.mezzo.kernels.internal.matmul;

import static dev.mezzo.kernels.internal.simd.Raw.ADDRESS_MASK;
import static dev.mezzo.kernels.internal.simd.Raw.ALL;
import static dev.mezzo.kernels.internal.simd.Simd.FLOATS;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.ORDER;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static jdk.incubator.vector.FloatVector.broadcast;
import static jdk.incubator.vector.FloatVector.fromMemorySegment;

import dev.mezzo.kernels.internal.parallel.Primer;
import jdk.incubator.vector.FloatVector;

/**
 * The heart of the matrix product: a block of 6 rows by 2 vectors, summed in 12 registers.
 *
 * <p>AVX2 has just four more, and C2 spills, at less than half the speed, if it loads a third factor early. Whether it
 * does varies even with the garbage collector, so tests of {@code row} that never succeed hold its schedule in order.
 * Every scalar instruction counts too, when another thread shares the core, hence two terms per turn. After any edit,
 * run the matmul benchmark under G1 and under the serial collector.
 */
public final class MicroKernel {
    public static final int ROWS = 6;
    public static final int COLUMNS = 2 * LANES;

    /** The most terms summed in one go. It fixes the order of summation, so it may not depend on the CPU. */
    public static final int DEPTH = 256;

    /** The floats from one packed row of A to the next; off a power of two, so that rows share no cache sets. */
    public static final int A_STRIDE = DEPTH + 16;

    private static final int A_STEP = 4 * A_STRIDE;
    private static final int VECTOR = 4 * LANES;

    static final Primer PRIMER = new Primer(zeros -> multiply(zeros, zeros, 16, zeros, 0, zeros, 0));

    private MicroKernel() {}

    /**
     * Writes {@code a b + addend} to {@code c}. The steps between the rows of the last two are in bytes. An odd depth
     * takes one more term, which must be zero.
     */
    public static void multiply(long a, long b, int depth, long addend, long addendStep, long c, long cStep) {
        long column = a & ADDRESS_MASK;
        long row = b & ADDRESS_MASK;
        FloatVector zero = FloatVector.zero(FLOATS);
        FloatVector c00 = zero, c01 = zero;
        FloatVector c10 = zero, c11 = zero;
        FloatVector c20 = zero, c21 = zero;
        FloatVector c30 = zero, c31 = zero;
        FloatVector c40 = zero, c41 = zero;
        FloatVector c50 = zero, c51 = zero;
        for (int p = 0; p < depth; p += 2) {
            FloatVector b0 = fromMemorySegment(FLOATS, ALL, row, ORDER);
            FloatVector b1 = fromMemorySegment(FLOATS, ALL, row + VECTOR, ORDER);
            FloatVector x = broadcast(FLOATS, ALL.get(JAVA_FLOAT_UNALIGNED, column));
            c00 = b0.fma(x, c00);
            c01 = b1.fma(x, c01);
            x = broadcast(FLOATS, ALL.get(JAVA_FLOAT_UNALIGNED, column + A_STEP));
            c10 = b0.fma(x, c10);
            c11 = b1.fma(x, c11);
            if (row == 1) break;
            x = broadcast(FLOATS, ALL.get(JAVA_FLOAT_UNALIGNED, column + 2 * A_STEP));
            c20 = b0.fma(x, c20);
            c21 = b1.fma(x, c21);
            x = broadcast(FLOATS, ALL.get(JAVA_FLOAT_UNALIGNED, column + 3 * A_STEP));
            c30 = b0.fma(x, c30);
            c31 = b1.fma(x, c31);
            if (row == 2) break;
            x = broadcast(FLOATS, ALL.get(JAVA_FLOAT_UNALIGNED, column + 4 * A_STEP));
            c40 = b0.fma(x, c40);
            c41 = b1.fma(x, c41);
            x = broadcast(FLOATS, ALL.get(JAVA_FLOAT_UNALIGNED, column + 5 * A_STEP));
            c50 = b0.fma(x, c50);
            c51 = b1.fma(x, c51);
            if (row == 3) break;

            b0 = fromMemorySegment(FLOATS, ALL, row + 2L * VECTOR, ORDER);
            b1 = fromMemorySegment(FLOATS, ALL, row + 3L * VECTOR, ORDER);
            x = broadcast(FLOATS, ALL.get(JAVA_FLOAT_UNALIGNED, column + 4));
            c00 = b0.fma(x, c00);
            c01 = b1.fma(x, c01);
            x = broadcast(FLOATS, ALL.get(JAVA_FLOAT_UNALIGNED, column + A_STEP + 4));
            c10 = b0.fma(x, c10);
            c11 = b1.fma(x, c11);
            if (row == 4) break;
            x = broadcast(FLOATS, ALL.get(JAVA_FLOAT_UNALIGNED, column + 2 * A_STEP + 4));
            c20 = b0.fma(x, c20);
            c21 = b1.fma(x, c21);
            x = broadcast(FLOATS, ALL.get(JAVA_FLOAT_UNALIGNED, column + 3 * A_STEP + 4));
            c30 = b0.fma(x, c30);
            c31 = b1.fma(x, c31);
            if (row == 5) break;
            x = broadcast(FLOATS, ALL.get(JAVA_FLOAT_UNALIGNED, column + 4 * A_STEP + 4));
            c40 = b0.fma(x, c40);
            c41 = b1.fma(x, c41);
            x = broadcast(FLOATS, ALL.get(JAVA_FLOAT_UNALIGNED, column + 5 * A_STEP + 4));
            c50 = b0.fma(x, c50);
            c51 = b1.fma(x, c51);
            column = (column + 8) & ADDRESS_MASK;
            row = (row + 4L * VECTOR) & ADDRESS_MASK;
        }
        long from = addend & ADDRESS_MASK;
        long to = c & ADDRESS_MASK;
        c00.add(fromMemorySegment(FLOATS, ALL, from, ORDER)).intoMemorySegment(ALL, to, ORDER);
        c01.add(fromMemorySegment(FLOATS, ALL, from + VECTOR, ORDER)).intoMemorySegment(ALL, to + VECTOR, ORDER);
        from = (from + addendStep) & ADDRESS_MASK;
        to = (to + cStep) & ADDRESS_MASK;
        c10.add(fromMemorySegment(FLOATS, ALL, from, ORDER)).intoMemorySegment(ALL, to, ORDER);
        c11.add(fromMemorySegment(FLOATS, ALL, from + VECTOR, ORDER)).intoMemorySegment(ALL, to + VECTOR, ORDER);
        from = (from + addendStep) & ADDRESS_MASK;
        to = (to + cStep) & ADDRESS_MASK;
        c20.add(fromMemorySegment(FLOATS, ALL, from, ORDER)).intoMemorySegment(ALL, to, ORDER);
        c21.add(fromMemorySegment(FLOATS, ALL, from + VECTOR, ORDER)).intoMemorySegment(ALL, to + VECTOR, ORDER);
        from = (from + addendStep) & ADDRESS_MASK;
        to = (to + cStep) & ADDRESS_MASK;
        c30.add(fromMemorySegment(FLOATS, ALL, from, ORDER)).intoMemorySegment(ALL, to, ORDER);
        c31.add(fromMemorySegment(FLOATS, ALL, from + VECTOR, ORDER)).intoMemorySegment(ALL, to + VECTOR, ORDER);
        from = (from + addendStep) & ADDRESS_MASK;
        to = (to + cStep) & ADDRESS_MASK;
        c40.add(fromMemorySegment(FLOATS, ALL, from, ORDER)).intoMemorySegment(ALL, to, ORDER);
        c41.add(fromMemorySegment(FLOATS, ALL, from + VECTOR, ORDER)).intoMemorySegment(ALL, to + VECTOR, ORDER);
        from = (from + addendStep) & ADDRESS_MASK;
        to = (to + cStep) & ADDRESS_MASK;
        c50.add(fromMemorySegment(FLOATS, ALL, from, ORDER)).intoMemorySegment(ALL, to, ORDER);
        c51.add(fromMemorySegment(FLOATS, ALL, from + VECTOR, ORDER)).intoMemorySegment(ALL, to + VECTOR, ORDER);
    }
}
