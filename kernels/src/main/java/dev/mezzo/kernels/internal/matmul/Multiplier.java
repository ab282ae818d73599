package dev.mezzo.kernels.internal.matmul;

import static dev.mezzo.kernels.internal.parallel.Workspace.TILE;

import dev.mezzo.core.DType;
import dev.mezzo.core.internal.Promotion;
import dev.mezzo.kernels.internal.matmul.Accelerator.Addend;
import dev.mezzo.kernels.internal.matmul.Accelerator.Form;
import dev.mezzo.kernels.internal.matmul.Accelerator.Product;
import dev.mezzo.kernels.internal.parallel.Workspace;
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

    /** Factors of one half dtype multiply in that, and all others in f32. */
    public static Multiplier of(DType first, DType... others) {
        boolean half = Promotion.isHalf(first);
        for (DType other : others) {
            half &= other == first;
        }
        return Routing.of(half ? first : DType.F32);
    }

    boolean offloads(long rows, long columns, long inner) {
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
            Matrix left = readable(a, rows, inner, space);
            Matrix right = readable(b, inner, columns, space);
            Product product = new Product(
                    form(left, rows, inner),
                    form(right, inner, columns),
                    form(c, rows, columns),
                    addend == null ? Addend.NONE : addend.equals(c) ? Addend.RESULT : Addend.BIAS);
            long bias = addend == null ? 0 : addend.address();
            boolean done = accelerator.multiply(product, left.address(), right.address(), bias, c.address(), space);
            if (done && c.dtype() != c.stored()) {
                roundInPlace(c, rows, columns, space);
            }
            space.rewind(mark);
            if (done) {
                return;
            }
        }
        Gemm.multiply(a, b, addend, c, rows, columns, inner, space);
    }

    private static Form form(Matrix matrix, long rows, long columns) {
        int width = matrix.stored().byteSize();
        return new Form(matrix.stored(), rows, columns, matrix.rowStep() / width, matrix.columnStep() / width);
    }

    /** Returns a factor as it lies if the accelerator can read that, and else cast into scratch. */
    private Matrix readable(Matrix matrix, long rows, long columns, Workspace space) {
        if (matrix.isColumnMajor()) {
            return readable(matrix.transposed(), /* rows= */ columns, /* columns= */ rows, space)
                    .transposed();
        }
        int width = precision.byteSize();
        boolean isPrecision = matrix.stored() == precision && matrix.dtype() == precision;
        if (isPrecision && matrix.hasContiguousRows() && matrix.rowStep() >= columns * width) {
            return matrix;
        }
        // Narrowing rounds the values, so reading them need not.
        Matrix source = matrix.dtype() == precision ? matrix.unrounded() : matrix;
        Matrix copy = new Matrix(space.take(rows * columns * width), precision, precision, columns * width, width);
        long tile = space.floats(TILE);
        long runs = source.hasNoGaps(columns) ? 1 : rows;
        long length = rows * columns / runs;
        for (long run = 0; run < runs; run++) {
            for (long start = 0; start < length; start += TILE) {
                int n = (int) Math.min(TILE, length - start);
                copy.from(run, start).write(0, n, source.from(run, start).read(0, n, tile, space), space);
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
