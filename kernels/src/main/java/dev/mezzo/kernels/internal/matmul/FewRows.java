package dev.mezzo.kernels.internal.matmul;

import static dev.mezzo.kernels.internal.matmul.MicroKernel.A_STRIDE;
import static dev.mezzo.kernels.internal.matmul.MicroKernel.DEPTH;
import static dev.mezzo.kernels.internal.simd.Raw.ADDRESS_MASK;
import static dev.mezzo.kernels.internal.simd.Raw.ALL;
import static dev.mezzo.kernels.internal.simd.Simd.FLOATS;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.ORDER;
import static dev.mezzo.kernels.internal.simd.Simd.VECTOR_BYTES;
import static dev.mezzo.kernels.internal.simd.Simd.load;
import static dev.mezzo.kernels.internal.simd.Simd.splat;
import static dev.mezzo.kernels.internal.simd.Simd.store;

import dev.mezzo.kernels.internal.cast.LoadConversion;
import dev.mezzo.kernels.internal.parallel.Primer;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Inline;
import dev.mezzo.kernels.internal.simd.PerConstant;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Runs;
import dev.mezzo.kernels.internal.simd.Simd;
import dev.mezzo.kernels.internal.simd.Vectors;
import java.lang.foreign.ValueLayout;
import java.util.List;
import java.util.stream.Stream;
import jdk.incubator.vector.FloatVector;

/**
 * Products with too few rows to pay for packing the other operand, with a kernel for each number of them. The terms
 * are summed in the order of {@link Gemm}, so a row has the same bits here as among many.
 */
public final class FewRows {
    /** The columns that are summed together. */
    public static final int WIDTH = 64;

    /** With more rows than this, packing for {@link MicroKernel} is quicker. */
    public static final int MOST = 30;

    private static final int PASS_BYTES = 2 * VECTOR_BYTES;
    private static final int ROW_BYTES = 4 * WIDTH;
    private static final int A_STEP = 4 * A_STRIDE;

    /** What fits the second cache with room to spare. */
    private static final int PREFETCHED_BYTES = 128 << 10;

    /** So many terms of {@link #WIDTH} columns stay in the first cache, beside those that come next. */
    public static final int CHUNK = 64;

    private enum Height {
        ONE,
        TWO,
        THREE,
        FOUR,
        FIVE,
        SIX
    }

    private static final Height[] HEIGHTS = Height.values();
    private static final List<Primer> PRIMERS = Stream.of(HEIGHTS)
            .map(height -> new Primer(zeros -> sum(height, zeros, zeros, 0, 16, zeros, 0, zeros)))
            .toList();

    private FewRows() {}

    /** Writes {@code a b} to the contiguous rows of {@code c}. */
    public static void multiply(Matrix a, Matrix b, Matrix c, int rows, int columns, long inner, Workspace space) {
        long mark = space.mark();
        int padded = Simd.roundUp(columns, WIDTH);
        Matrix sums = Matrix.zeros(rows, padded, space);
        long left = space.floats((long) rows * A_STRIDE);
        long right = space.floats((long) CHUNK * WIDTH);
        long partial = space.floats((long) rows * padded);
        int across = padded / WIDTH;
        long end = b.from(inner - 1, columns - 1).address();
        long fetched = b.address();
        boolean dense = end - fetched < 2 * inner * columns * b.stored().byteSize();
        for (long start = 0; start < inner; start += DEPTH) {
            int depth = (int) Math.min(DEPTH, inner - start);
            int down = Math.ceilDiv(depth, CHUNK);
            GemmPacking.packRows(a.from(0, start), rows, depth, left, A_STRIDE, space);
            Vectors.fill(partial, 0, rows * padded);
            // The tiles go in their order in memory.
            for (int i = 0; i < down * across; i++) {
                int first = CHUNK * (b.isColumnMajor() ? i % down : i / across),
                        column = WIDTH * (b.isColumnMajor() ? i / down : i % across);
                int terms = Math.min(CHUNK, depth - first), count = Math.min(WIDTH, columns - column);
                Matrix tile = b.from(start + first, column);
                if (dense && tile.address() >= fetched) {
                    Runs.prefetch(fetched, Math.min(PREFETCHED_BYTES, end - fetched), space.staging);
                    fetched += PREFETCHED_BYTES;
                }
                if (count < WIDTH || tile.reading() != LoadConversion.F32) {
                    // What lay in the spare lanes could be subnormal, and slow the product down.
                    Vectors.fill(right, 0, count < WIDTH ? terms * WIDTH : 0);
                    GemmPacking.packRows(tile, terms, count, right, WIDTH, space);
                    tile = Matrix.floats(right, WIDTH);
                }
                addProducts(
                        left + 4L * first,
                        rows,
                        tile.address(),
                        tile.rowStep(),
                        terms,
                        left,
                        0,
                        partial + 4L * rows * column);
            }
            for (long column = 0; column < padded; column += WIDTH) {
                long to = sums.address() + 4 * column;
                addRows(partial + 4L * rows * column, to, sums.rowStep(), to, sums.rowStep(), rows);
            }
        }
        for (int row = 0; row < rows; row++) {
            c.write(row, columns, sums.row(row), space);
        }
        space.rewind(mark);
    }

    /**
     * Adds the products of at most {@link #CHUNK} terms to contiguous rows of {@link #WIDTH} sums. Meanwhile it touches the bytes that
     * come next, since Java cannot prefetch.
     */
    public static void addProducts(
            long a, int rows, long b, long bStep, int terms, long next, long nextBytes, long sums) {
        int strips = Math.ceilDiv(rows, HEIGHTS.length), even = terms & -2;
        long share = nextBytes / ((long) strips * (ROW_BYTES / PASS_BYTES));
        long touchStep = 2 * share / terms;
        long touched = next;
        for (int row = 0; row < rows && even > 0; strips--) {
            int height = (rows - row) / strips;
            if (terms == CHUNK) {
                PRIMERS.get(height - 1).prime();
            }
            for (int offset = 0; offset < ROW_BYTES; offset += PASS_BYTES, touched += share) {
                sum(
                        HEIGHTS[height - 1],
                        a + (long) row * A_STEP,
                        b + offset,
                        bStep,
                        even,
                        touched,
                        touchStep,
                        sums + (long) row * ROW_BYTES + offset);
            }
            row += height;
        }
        for (long row = 0; row < rows && even < terms; row++) {
            Vectors.addScaled(
                    sums + row * ROW_BYTES,
                    b + even * bStep,
                    Raw.getFloat(a + row * A_STEP, even),
                    sums + row * ROW_BYTES,
                    WIDTH);
        }
    }

    /** Adds an even number of terms to two vectors of sums in each row. It is written as {@link MicroKernel} is, for the same reasons. */
    @PerConstant
    private static void sum(
            Height height, long a, long b, long bStep, int depth, long next, long touchStep, long sums) {
        long column = a & ADDRESS_MASK;
        long row = b & ADDRESS_MASK;
        long touched = next & ADDRESS_MASK;
        long to = sums & ADDRESS_MASK;
        FloatVector a0 = sumAt(height, to, 0, 0), a1 = sumAt(height, to, 0, 1);
        FloatVector b0 = sumAt(height, to, 1, 0), b1 = sumAt(height, to, 1, 1);
        FloatVector c0 = sumAt(height, to, 2, 0), c1 = sumAt(height, to, 2, 1);
        FloatVector d0 = sumAt(height, to, 3, 0), d1 = sumAt(height, to, 3, 1);
        FloatVector e0 = sumAt(height, to, 4, 0), e1 = sumAt(height, to, 4, 1);
        FloatVector f0 = sumAt(height, to, 5, 0), f1 = sumAt(height, to, 5, 1);
        for (int p = 0; p < depth; p += 2) {
            FloatVector w0 = vector(row, 0);
            FloatVector w1 = vector(row, 1);
            FloatVector x = factor(column, 0, 0);
            a0 = w0.fma(x, a0);
            a1 = w1.fma(x, a1);
            if (rowsOf(height) > 1) {
                x = factor(column, 1, 0);
                b0 = w0.fma(x, b0);
                b1 = w1.fma(x, b1);
            }
            if (rowsOf(height) > 2) {
                if (row == 1) break;
                x = factor(column, 2, 0);
                c0 = w0.fma(x, c0);
                c1 = w1.fma(x, c1);
            }
            if (rowsOf(height) > 3) {
                x = factor(column, 3, 0);
                d0 = w0.fma(x, d0);
                d1 = w1.fma(x, d1);
            }
            if (rowsOf(height) > 4) {
                if (row == 2) break;
                x = factor(column, 4, 0);
                e0 = w0.fma(x, e0);
                e1 = w1.fma(x, e1);
            }
            if (rowsOf(height) > 5) {
                x = factor(column, 5, 0);
                f0 = w0.fma(x, f0);
                f1 = w1.fma(x, f1);
            }
            if (row == ALL.get(ValueLayout.JAVA_BYTE, touched)) break;
            row = (row + bStep) & ADDRESS_MASK;
            w0 = vector(row, 0);
            w1 = vector(row, 1);
            x = factor(column, 0, 1);
            a0 = w0.fma(x, a0);
            a1 = w1.fma(x, a1);
            if (rowsOf(height) > 1) {
                x = factor(column, 1, 1);
                b0 = w0.fma(x, b0);
                b1 = w1.fma(x, b1);
            }
            if (rowsOf(height) > 2) {
                if (row == 3) break;
                x = factor(column, 2, 1);
                c0 = w0.fma(x, c0);
                c1 = w1.fma(x, c1);
            }
            if (rowsOf(height) > 3) {
                x = factor(column, 3, 1);
                d0 = w0.fma(x, d0);
                d1 = w1.fma(x, d1);
            }
            if (rowsOf(height) > 4) {
                if (row == 4) break;
                x = factor(column, 4, 1);
                e0 = w0.fma(x, e0);
                e1 = w1.fma(x, e1);
            }
            if (rowsOf(height) > 5) {
                x = factor(column, 5, 1);
                f0 = w0.fma(x, f0);
                f1 = w1.fma(x, f1);
            }
            row = (row + bStep) & ADDRESS_MASK;
            column = (column + 8) & ADDRESS_MASK;
            touched = (touched + touchStep) & ADDRESS_MASK;
        }
        keep(height, to, 0, a0, a1);
        keep(height, to, 1, b0, b1);
        keep(height, to, 2, c0, c1);
        keep(height, to, 3, d0, d1);
        keep(height, to, 4, e0, e1);
        keep(height, to, 5, f0, f1);
    }

    /** Unlike the ordinal, this is a constant to the build. */
    @Inline
    private static int rowsOf(Height height) {
        return height == Height.ONE
                ? 1
                : height == Height.TWO
                        ? 2
                        : height == Height.THREE ? 3 : height == Height.FOUR ? 4 : height == Height.FIVE ? 5 : 6;
    }

    @Inline
    private static FloatVector sumAt(Height height, long sums, int row, int vector) {
        return row < rowsOf(height) ? vector(sums + row * (long) ROW_BYTES, vector) : FloatVector.zero(FLOATS);
    }

    @Inline
    private static FloatVector vector(long row, long index) {
        return FloatVector.fromMemorySegment(FLOATS, ALL, row + index * VECTOR_BYTES, ORDER);
    }

    @Inline
    private static FloatVector factor(long column, long row, long term) {
        return splat(ALL.get(ValueLayout.JAVA_FLOAT_UNALIGNED, column + row * A_STEP + 4 * term));
    }

    @Inline
    private static void keep(Height height, long sums, int row, FloatVector first, FloatVector second) {
        if (row < rowsOf(height)) {
            first.intoMemorySegment(ALL, sums + row * (long) ROW_BYTES, ORDER);
            second.intoMemorySegment(ALL, sums + row * (long) ROW_BYTES + VECTOR_BYTES, ORDER);
        }
    }

    /** Writes {@code sums + addend} to {@code c}, for rows of {@link #WIDTH} floats. Those of the sums are contiguous. */
    public static void addRows(long sums, long addend, long addendStep, long c, long cStep, int rows) {
        for (int i = 0; i < rows * WIDTH; i += LANES) {
            int row = i >>> 6;
            int column = i & (WIDTH - 1);
            store(c + row * cStep, column, load(sums, i).add(load(addend + row * addendStep, column)));
        }
    }
}
