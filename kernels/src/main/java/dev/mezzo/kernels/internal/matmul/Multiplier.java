package dev.mezzo.kernels.internal.matmul;

import static dev.mezzo.kernels.internal.parallel.Workspace.TILE;

import dev.mezzo.core.DType;
import dev.mezzo.core.internal.Promotion;
import dev.mezzo.kernels.internal.matmul.Accelerator.Addend;
import dev.mezzo.kernels.internal.matmul.Accelerator.Form;
import dev.mezzo.kernels.internal.matmul.Accelerator.Product;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Runs;
import org.jspecify.annotations.Nullable;

/**
 * One thread's matrix products for an operation: through the accelerator where that serves, and else {@link Gemm}.
 *
 * @param precision the dtype in which the accelerator takes the factors, rounding those that are wider
 * @param onlyIfLarge whether small products stay in Java
 */
public record Multiplier(DType precision, @Nullable Accelerator accelerator, boolean onlyIfLarge, String reason) {
    /** Below these, an AMX tile is part empty, or the call and the repacking take as long as the Java product. */
    private static final int SMALLEST_SIZE = 32;

    private static final double FEWEST_TERMS = 1 << 19;

    /** The 16-bit terms in a row of an AMX tile. */
    public static final int AMX_ROW = 32;

    /** Factors of one half dtype multiply in that, and all others in f32. */
    public static Multiplier of(DType first, DType... others) {
        boolean half = Promotion.isHalf(first);
        for (DType other : others) {
            half &= other == first;
        }
        return Routing.of(half ? first : DType.F32);
    }

    public boolean offloads(long rows, long columns, long inner) {
        long smallest = Math.min(inner, Math.min(rows, columns));
        boolean large = smallest >= SMALLEST_SIZE && (double) rows * columns * inner >= FEWEST_TERMS;
        // oneDNN 3.11 can mistake the layout of an operand with a single row or column.
        return accelerator != null && (onlyIfLarge ? large : smallest > 1);
    }

    /** As {@link Gemm#multiply}. */
    public void multiply(
            Matrix a, Matrix b, @Nullable Matrix addend, Matrix c, int rows, int columns, long inner, Workspace space) {
        if (accelerator != null
                && offloads(rows, columns, inner)
                && (c.stored() == precision || c.stored() == DType.F32)) {
            long mark = space.mark();
            boolean done = offload(accelerator, a, b, addend, c, rows, columns, inner, space);
            space.rewind(mark);
            if (done) {
                return;
            }
        }
        Gemm.multiply(a, b, addend, c, rows, columns, inner, space);
    }

    /** Rounds a size up to a multiple of 32 with at most three significant bits, which adds under a quarter to a large one. */
    public static long coarse(long size) {
        long step = Math.max(SMALLEST_SIZE, Long.highestOneBit(size) / 4);
        return Math.ceilDiv(size, step) * step;
    }

    /**
     * An accelerator generates code for each shape, so the sizes that count tokens are filled up with zeros to a few
     * coarse ones. Those are the rows of a row-major A, and the inner size of a weight's gradient or of attention.
     */
    private boolean offload(
            Accelerator library,
            Matrix a,
            Matrix b,
            @Nullable Matrix addend,
            Matrix c,
            int rows,
            int columns,
            long inner,
            Workspace space) {
        boolean innerVaries = onlyIfLarge
                && ((a.isColumnMajor() && !b.isColumnMajor()) || (a.dtype() != precision && b.dtype() != precision));

        // An AMX tile is loaded whole, so a shorter row would be filled up from the next, whose NaNs a zero does not
        // cancel.
        long depth =
                innerVaries ? coarse(inner) : precision == DType.F32 ? inner : Math.ceilDiv(inner, AMX_ROW) * AMX_ROW;
        Matrix right = readable(b, inner, columns, depth, columns, space);
        return offload(library, a, right.address(), form(right, depth, columns), addend, c, rows, inner, space);
    }

    /** As {@link #multiply}, where B is {@linkplain Form#ofPanels panels}. Returns false if the accelerator did not take it. */
    public boolean multiplyByPanels(
            Matrix a,
            long panels,
            @Nullable Matrix addend,
            Matrix c,
            int rows,
            int columns,
            long inner,
            Workspace space) {
        Form right = Form.ofPanels(precision, Math.ceilDiv(inner, AMX_ROW) * AMX_ROW, columns);
        return accelerator != null
                && (c.stored() == precision || c.stored() == DType.F32)
                && columns > 1
                && (onlyIfLarge || rows > 1)
                && offload(accelerator, a, panels, right, addend, c, rows, inner, space);
    }

    private boolean offload(
            Accelerator library,
            Matrix a,
            long b,
            Form right,
            @Nullable Matrix addend,
            Matrix c,
            int rows,
            long inner,
            Workspace space) {
        boolean accumulates = c.equals(addend);
        long height = onlyIfLarge && !a.isColumnMajor() && !accumulates ? coarse(rows) : rows;
        long depth = right.rows();
        int columns = (int) right.columns();
        Matrix left = readable(a, rows, inner, height, depth, space);
        int width = c.stored().byteSize();
        Matrix result = height == rows
                ? c
                : new Matrix(
                        space.take(height * columns * width), c.stored(), c.dtype(), (long) columns * width, width);
        Product product = new Product(
                form(left, height, depth),
                right,
                form(result, height, columns),
                addend == null ? Addend.NONE : accumulates ? Addend.RESULT : Addend.BIAS);
        long bias = addend == null ? 0 : addend.address();
        if (!library.multiply(product, left.address(), b, bias, result.address(), space)) {
            return false;
        }
        if (height != rows) {
            Runs.copy(result.address(), result.rowStep(), c.address(), c.rowStep(), rows, columns * width);
        }
        if (c.dtype() != c.stored()) {
            roundInPlace(c, rows, columns, space);
        }
        return true;
    }

    private static Form form(Matrix matrix, long rows, long columns) {
        int width = matrix.stored().byteSize();
        return new Form(matrix.stored(), rows, columns, matrix.rowStep() / width, matrix.columnStep() / width);
    }

    /** Returns a factor as it lies if the accelerator can read that, and else cast into scratch and filled up with zeros. */
    @SuppressWarnings("ArgumentSelectionDefectChecker") // Transposing swaps the sizes.
    private Matrix readable(Matrix matrix, long rows, long columns, long height, long length, Workspace space) {
        if (matrix.isColumnMajor()) {
            return readable(matrix.transposed(), columns, rows, length, height, space)
                    .transposed();
        }
        int width = precision.byteSize();
        boolean isPrecision = matrix.stored() == precision && matrix.dtype() == precision;
        if (isPrecision
                && matrix.hasContiguousRows()
                && matrix.rowStep() >= columns * width
                && height == rows
                && length == columns) {
            return matrix;
        }
        // Narrowing rounds the values, so reading them need not.
        Matrix source = matrix.dtype() == precision ? matrix.unrounded() : matrix;
        Matrix copy = new Matrix(space.take(height * length * width), precision, precision, length * width, width);
        long firstCleared = length == columns ? rows : 0;
        Raw.zero(copy.row(firstCleared), (height - firstCleared) * copy.rowStep());
        long tile = space.floats(TILE);
        long runs = source.hasNoGaps(columns) && length == columns ? 1 : rows;
        long count = rows * columns / runs;
        for (long run = 0; run < runs; run++) {
            for (long start = 0; start < count; start += TILE) {
                int n = (int) Math.min(TILE, count - start);
                if (isPrecision && source.hasContiguousRows()) {
                    Raw.copy(
                            source.from(run, start).address(),
                            copy.from(run, start).address(),
                            (long) n * width);
                } else {
                    copy.from(run, start).write(0, n, source.from(run, start).read(0, n, tile, space), space);
                }
            }
        }
        return copy;
    }

    private static void roundInPlace(Matrix matrix, int rows, int columns, Workspace space) {
        long tile = space.floats(columns);
        for (int row = 0; row < rows; row++) {
            matrix.write(row, columns, matrix.read(row, columns, tile, space), space);
        }
    }
}
