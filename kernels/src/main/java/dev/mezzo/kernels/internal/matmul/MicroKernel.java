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
import dev.mezzo.kernels.internal.simd.Inline;
import dev.mezzo.kernels.internal.simd.PerConstant;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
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

    public static final int A_STEP = 4 * A_STRIDE;
    private static final int VECTOR = 4 * LANES;

    /** The rows of A that one call takes: each row in one piece and {@link #A_STRIDE} from the next, or across, each term in one piece. */
    enum Strip {
        SIX,
        FOUR,
        SIX_ACROSS,
        FOUR_ACROSS
    }

    static final Map<Strip, Primer> PRIMERS = Stream.of(Strip.values())
            .collect(Collectors.toMap(
                    strip -> strip,
                    strip -> new Primer(zeros -> multiply(strip, zeros, 0, zeros, 16, zeros, 0, zeros, 0))));

    private MicroKernel() {}

    /**
     * Writes {@code a b + addend} to {@code c}. The steps between the rows of the last two are in bytes. An odd depth
     * takes one more term, which must be zero.
     */
    public static void multiply(long a, long b, int depth, long addend, long addendStep, long c, long cStep) {
        multiply(Strip.SIX, a, 0, b, depth, addend, addendStep, c, cStep);
    }

    /** The same for any strip. The terms of one that lies across are {@code termStep} bytes apart. */
    @PerConstant
    static void multiply(
            Strip strip, long a, long termStep, long b, int depth, long addend, long addendStep, long c, long cStep) {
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
            FloatVector x = factor(strip, column, 0);
            c00 = b0.fma(x, c00);
            c01 = b1.fma(x, c01);
            x = factor(strip, column, 1);
            c10 = b0.fma(x, c10);
            c11 = b1.fma(x, c11);
            if (row == 1) break;
            x = factor(strip, column, 2);
            c20 = b0.fma(x, c20);
            c21 = b1.fma(x, c21);
            x = factor(strip, column, 3);
            c30 = b0.fma(x, c30);
            c31 = b1.fma(x, c31);
            if (row == 2) break;
            if (strip == Strip.SIX || strip == Strip.SIX_ACROSS) {
                x = factor(strip, column, 4);
                c40 = b0.fma(x, c40);
                c41 = b1.fma(x, c41);
                x = factor(strip, column, 5);
                c50 = b0.fma(x, c50);
                c51 = b1.fma(x, c51);
            }
            if (row == 3) break;

            long second = strip == Strip.SIX || strip == Strip.FOUR ? column + 4 : (column + termStep) & ADDRESS_MASK;
            b0 = fromMemorySegment(FLOATS, ALL, row + 2L * VECTOR, ORDER);
            b1 = fromMemorySegment(FLOATS, ALL, row + 3L * VECTOR, ORDER);
            x = factor(strip, second, 0);
            c00 = b0.fma(x, c00);
            c01 = b1.fma(x, c01);
            x = factor(strip, second, 1);
            c10 = b0.fma(x, c10);
            c11 = b1.fma(x, c11);
            if (row == 4) break;
            x = factor(strip, second, 2);
            c20 = b0.fma(x, c20);
            c21 = b1.fma(x, c21);
            x = factor(strip, second, 3);
            c30 = b0.fma(x, c30);
            c31 = b1.fma(x, c31);
            if (row == 5) break;
            if (strip == Strip.SIX || strip == Strip.SIX_ACROSS) {
                x = factor(strip, second, 4);
                c40 = b0.fma(x, c40);
                c41 = b1.fma(x, c41);
                x = factor(strip, second, 5);
                c50 = b0.fma(x, c50);
                c51 = b1.fma(x, c51);
            }
            column = (strip == Strip.SIX || strip == Strip.FOUR ? column + 8 : second + termStep) & ADDRESS_MASK;
            row = (row + 4L * VECTOR) & ADDRESS_MASK;
        }
        finish(c00, c01, addend, c);
        finish(c10, c11, addend + addendStep, c + cStep);
        finish(c20, c21, addend + 2 * addendStep, c + 2 * cStep);
        finish(c30, c31, addend + 3 * addendStep, c + 3 * cStep);
        if (strip == Strip.SIX || strip == Strip.SIX_ACROSS) {
            finish(c40, c41, addend + 4 * addendStep, c + 4 * cStep);
            finish(c50, c51, addend + 5 * addendStep, c + 5 * cStep);
        }
    }

    @Inline
    private static FloatVector factor(Strip strip, long column, long row) {
        long offset = strip == Strip.SIX || strip == Strip.FOUR ? row * A_STEP : row * 4;
        return broadcast(FLOATS, ALL.get(JAVA_FLOAT_UNALIGNED, column + offset));
    }

    @Inline
    private static void finish(FloatVector left, FloatVector right, long addend, long c) {
        long from = addend & ADDRESS_MASK;
        long to = c & ADDRESS_MASK;
        left.add(fromMemorySegment(FLOATS, ALL, from, ORDER)).intoMemorySegment(ALL, to, ORDER);
        right.add(fromMemorySegment(FLOATS, ALL, from + VECTOR, ORDER)).intoMemorySegment(ALL, to + VECTOR, ORDER);
    }
}
