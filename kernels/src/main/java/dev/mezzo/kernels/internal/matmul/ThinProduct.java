package dev.mezzo.kernels.internal.matmul;

import static dev.mezzo.kernels.internal.matmul.Dots.DEPTH;
import static dev.mezzo.kernels.internal.matmul.Dots.STEP;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.load;
import static dev.mezzo.kernels.internal.simd.Simd.splat;
import static dev.mezzo.kernels.internal.simd.Simd.store;

import dev.mezzo.kernels.internal.cast.Codec;
import dev.mezzo.kernels.internal.cast.LoadConversion;
import dev.mezzo.kernels.internal.cast.Rectangle;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.PerConstant;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Runs;
import dev.mezzo.kernels.internal.simd.Simd;
import dev.mezzo.kernels.internal.simd.Vectors;
import java.util.Objects;
import jdk.incubator.vector.FloatVector;
import org.jspecify.annotations.Nullable;

/**
 * A product in which one operand is only a few rows or columns. Reading the other is then most of the work, so it is
 * read once, as it is stored, and never packed. The order of summation is that of {@link Dots}, however it is stored.
 */
public final class ThinProduct {
    /** The most results that are summed at once. */
    private static final int MOST_SUMS = 4096;

    private static final int MOST_ROWS = 16;

    /** The long rows that are read together. */
    private static final int SLAB = 8;

    private ThinProduct() {}

    /** Tells whether a product has so few rows, and so many terms, that it is best made here. */
    public static boolean serves(long rows, long inner) {
        return rows <= MOST_ROWS && inner >= Math.max(Dots.STEP, 4 * rows);
    }

    /**
     * Writes {@code a b + addend} to {@code c}. Either the rows or the columns of that are contiguous, and the addend
     * is one row of f32 in the same direction, readable up to whole vectors.
     */
    public static void multiply(
            Matrix a, Matrix b, @Nullable Matrix addend, Matrix c, int rows, int columns, long inner, Workspace space) {
        int width = (MOST_SUMS / rows) & -64;
        for (int column = 0; column < columns; column += width) {
            long mark = space.mark();
            int count = Math.min(width, columns - column);
            Matrix sums = Matrix.zeros(rows, count, space);
            if (b.reading() == null || columns == 1) {
                Dots.write(a, /* count= */ rows, b.from(0, column).transposed(), /* rows= */ count, inner, sums, space);
            } else {
                addRows(a, rows, b.from(0, column), count, inner, sums, space);
            }
            finish(sums, addend == null ? null : addend.from(0, column), c.from(0, column), rows, count, space);
            space.rewind(mark);
        }
    }

    @SuppressWarnings("ArgumentSelectionDefectChecker") // Transposing swaps the sizes.
    private static void finish(Matrix sums, @Nullable Matrix addend, Matrix c, int rows, int columns, Workspace space) {
        if (!c.hasContiguousRows() || (addend != null && !addend.hasContiguousRows())) {
            long turned = space.floats((long) rows * columns);
            new Rectangle(sums.address(), 4, sums.rowStep())
                    .copyTo(Rectangle.packed(turned, rows, 4), columns, rows, 4, space);
            finishRows(
                    Matrix.floats(turned, rows),
                    addend == null ? null : addend.transposed(),
                    c.transposed(),
                    columns,
                    rows,
                    space);
        } else {
            finishRows(sums, addend, c, rows, columns, space);
        }
    }

    private static void finishRows(
            Matrix sums, @Nullable Matrix addend, Matrix c, int rows, int columns, Workspace space) {
        int together = sums.hasNoGaps(columns) && c.hasNoGaps(columns) ? rows : 1;
        long added = addend == null ? 0 : space.floats((long) together * columns);
        if (addend != null) {
            Runs.copy(addend.address(), 0, added, 4L * columns, together, 4 * columns);
        }
        for (int row = 0; row < rows; row += together) {
            int n = together * columns;
            if (addend != null) {
                Vectors.add(sums.row(row), sums.row(row), added, n);
            }
            c.write(row, n, Codec.rounded(c.stored(), c.dtype(), sums.row(row), n, space), space);
        }
    }

    /** Adds up multiples of the rows of B. Every 16th row goes into the same lane, which is a whole row of sums here. */
    private static void addRows(Matrix a, int rows, Matrix b, int columns, long inner, Matrix sums, Workspace space) {
        LoadConversion reading = Objects.requireNonNull(b.reading());
        int stride = Simd.roundUp((int) Math.min(inner, DEPTH), STEP);
        long factors = space.floats((long) rows * stride);
        long laneBytes = rows * sums.rowStep();
        long lanes = space.take(STEP * laneBytes);
        int slab = columns <= 8 * LANES ? DEPTH : SLAB * STEP;
        for (long start = 0; start < inner; start += DEPTH) {
            int depth = (int) Math.min(DEPTH, inner - start);
            GemmPacking.packRows(a.from(0, start), rows, depth, factors, stride, space);
            for (int lane = 0; lane < STEP; lane++) {
                Vectors.fill(lanes + lane * laneBytes, 0, (int) laneBytes / 4);
                for (int p = lane; p < depth; p += slab) {
                    int terms = Math.ceilDiv(Math.min(slab, depth - p), STEP);
                    for (int row = 0; row < rows; row++) {
                        addMultiples(
                                reading,
                                factors + 4L * (stride * row + p),
                                b.row(start + p),
                                STEP * b.rowStep(),
                                terms,
                                lanes + lane * laneBytes + row * sums.rowStep(),
                                columns);
                    }
                }
                // Each lane joins its neighbour as soon as both are done, while they are in the cache.
                for (int apart = 1; (lane & apart) != 0; apart *= 2) {
                    long first = lanes + (lane + 1 - 2 * apart) * laneBytes;
                    Vectors.add(first, first, first + apart * laneBytes, (int) laneBytes / 4);
                }
            }
            Vectors.add(sums.address(), sums.address(), lanes, (int) laneBytes / 4);
        }
    }

    @PerConstant
    private static void addMultiples(
            LoadConversion reading, long factors, long rows, long rowStep, int depth, long sums, int n) {
        int i = 0;
        for (; i + 3 * LANES < n; i += 4 * LANES) {
            FloatVector a = load(sums, i);
            FloatVector b = load(sums, i + LANES);
            FloatVector c = load(sums, i + 2 * LANES);
            FloatVector d = load(sums, i + 3 * LANES);
            long row = rows;
            for (int p = 0; p < depth; p++, row += rowStep) {
                FloatVector x = splat(Raw.getFloat(factors, STEP * p));
                a = LoadConversion.load(reading, row, i).fma(x, a);
                b = LoadConversion.load(reading, row, i + LANES).fma(x, b);
                c = LoadConversion.load(reading, row, i + 2 * LANES).fma(x, c);
                d = LoadConversion.load(reading, row, i + 3 * LANES).fma(x, d);
            }
            store(sums, i, a);
            store(sums, i + LANES, b);
            store(sums, i + 2 * LANES, c);
            store(sums, i + 3 * LANES, d);
        }
        for (; i < n; i += LANES) {
            FloatVector sum = load(sums, i);
            for (int p = 0; p < depth; p++) {
                sum = LoadConversion.load(reading, rows + p * rowStep, i)
                        .fma(splat(Raw.getFloat(factors, STEP * p)), sum);
            }
            store(sums, i, sum);
        }
    }
}
