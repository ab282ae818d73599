package dev.mezzo.kernels.internal.matmul;

import static dev.mezzo.kernels.internal.matmul.MicroKernel.A_STEP;
import static dev.mezzo.kernels.internal.matmul.MicroKernel.A_STRIDE;
import static dev.mezzo.kernels.internal.matmul.MicroKernel.COLUMNS;
import static java.util.Objects.requireNonNull;

import dev.mezzo.kernels.internal.matmul.MicroKernel.Strip;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Vectors;

/** Cuts the rows of a packed block into the strips that the innermost loops take. */
public final class Strips {

    private static final int SHORT = 4;

    private Strips() {}

    /** Returns the rows of the next strip. Short ones make up any even number of rows, apart from two, exactly. */
    static int height(int remaining, boolean mayBeTall) {
        int even = (remaining + 1) & -2;
        if (mayBeTall && TallKernel.SERVES && even >= TallKernel.ROWS && even != TallKernel.ROWS + 2) {
            return TallKernel.ROWS;
        }
        return even <= SHORT || even == 2 * SHORT ? SHORT : MicroKernel.ROWS;
    }

    /** Returns how many rows the strips of a block cover. */
    public static int covered(int rows) {
        return Math.max((rows + 1) & -2, SHORT);
    }

    /** Fills up packed rows with zeros, to whole strips and an even depth. */
    public static void pad(long a, int rows, int depth) {
        for (int row = rows; row < covered(rows); row++) {
            Vectors.fill(a + (long) A_STEP * row, 0, depth + 1);
        }
        for (int row = 0; row < rows && depth % 2 == 1; row++) {
            Raw.setFloat(a, A_STRIDE * row + depth, 0);
        }
    }

    /** As {@link MicroKernel#multiply}, for a strip of any {@link #height}. A term step of 0 means that it lies in rows. */
    static void multiply(
            int height,
            long a,
            long termStep,
            long b,
            int depth,
            long addend,
            long addendStep,
            long c,
            long cStep,
            Workspace space) {
        if (height == TallKernel.ROWS) {
            TallKernel.multiply(a, b, depth, addend, addendStep, c, cStep, space.staging);
        } else {
            MicroKernel.multiply(strip(height, termStep != 0), a, termStep, b, depth, addend, addendStep, c, cStep);
        }
    }

    private static Strip strip(int height, boolean across) {
        return height == SHORT ? (across ? Strip.FOUR_ACROSS : Strip.FOUR) : (across ? Strip.SIX_ACROSS : Strip.SIX);
    }

    /** Has the loops compiled that a block of so many rows needs. */
    public static void prime(int rows, boolean across) {
        if (TallKernel.SERVES && !across) {
            TallKernel.PRIMER.prime();
        }
        requireNonNull(MicroKernel.PRIMERS.get(strip(MicroKernel.ROWS, across))).prime();
        if (covered(rows) % MicroKernel.ROWS != 0) {
            requireNonNull(MicroKernel.PRIMERS.get(strip(SHORT, across))).prime();
        }
    }

    /**
     * Writes {@code a b + addend} to {@code c}, for all {@linkplain #covered covered} rows and whole panels of B. Each
     * panel stays in the L1 cache while the strips pass. A lies {@code across} if its terms, and not its rows, are
     * {@link MicroKernel#A_STRIDE} apart.
     */
    public static void multiply(
            long a,
            boolean across,
            int rows,
            int depth,
            long b,
            long panelStep,
            int panels,
            Matrix addend,
            Matrix c,
            Workspace space) {
        long rowStep = across ? 4 : A_STEP;
        for (int panel = 0; panel < panels; panel++) {
            long column = 4L * COLUMNS * panel;
            for (int row = 0; row < rows; ) {
                int height = height(rows - row, !across);
                multiply(
                        height,
                        a + row * rowStep,
                        across ? A_STEP : 0,
                        b + panel * panelStep,
                        depth,
                        addend.row(row) + column,
                        addend.rowStep(),
                        c.row(row) + column,
                        c.rowStep(),
                        space);
                row += height;
            }
        }
    }
}
