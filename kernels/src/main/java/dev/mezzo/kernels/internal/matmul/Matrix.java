package dev.mezzo.kernels.internal.matmul;

import static dev.mezzo.kernels.internal.parallel.Workspace.TILE;
import static dev.mezzo.kernels.internal.simd.Domain.FLOAT;

import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.kernels.internal.cast.Codec;
import dev.mezzo.kernels.internal.cast.LoadConversion;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.cast.ScaledMatrix;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Runs;
import dev.mezzo.kernels.internal.simd.Simd;
import dev.mezzo.kernels.internal.simd.Vectors;
import org.jspecify.annotations.Nullable;

/**
 * One matrix by the address of its first element. The steps are in bytes; the sizes travel beside it.
 *
 * @param scaled where the values are, if they are scaled codes; address and steps then count its elements, and only its
 *     own rows can be read
 */
public record Matrix(
        long address,
        DType stored,
        DType dtype,
        long rowStep,
        long columnStep,
        @Nullable ScaledMatrix scaled) {
    public Matrix(long address, DType stored, DType dtype, long rowStep, long columnStep) {
        this(address, stored, dtype, rowStep, columnStep, null);
    }

    public static Matrix of(ScaledMatrix scaled) {
        return new Matrix(0, DType.U8, DType.F32, scaled.columns, 1, scaled);
    }

    /** Returns the matrix in the last two dimensions of an operand, at an index into the others. */
    public static Matrix of(Operand operand, long index) {
        int width = operand.stored().byteSize();
        // A lone column has no meaningful stride, and counts as contiguous.
        long columnStride = operand.size(-1) == 1 ? 1 : operand.layout().stride(-1);
        return new Matrix(
                operand.address(index * operand.size(-2) * operand.size(-1)),
                operand.stored(),
                operand.dtype(),
                operand.layout().stride(-2) * width,
                columnStride * width);
    }

    public static Matrix floats(long address, long rowLength) {
        return new Matrix(address, DType.F32, DType.F32, 4 * rowLength, 4);
    }

    /** Returns f32 zeros in scratch memory, with room for whole vectors after each row. */
    public static Matrix zeros(int rows, int columns, Workspace space) {
        int stride = Simd.roundUp(columns, 16);
        long address = space.floats((long) rows * stride);
        Raw.zero(address, 4L * rows * stride);
        return floats(address, stride);
    }

    public Matrix from(long row, long column) {
        return new Matrix(address + row * rowStep + column * columnStep, stored, dtype, rowStep, columnStep, scaled);
    }

    Matrix everyNthRow(long n) {
        return new Matrix(address, stored, dtype, n * rowStep, columnStep, scaled);
    }

    public Matrix transposed() {
        return new Matrix(address, stored, dtype, columnStep, rowStep, scaled);
    }

    /** Returns the stored values, which this matrix may round as it reads them. */
    Matrix unrounded() {
        return new Matrix(address, stored, stored, rowStep, columnStep, scaled);
    }

    public long row(long row) {
        return address + row * rowStep;
    }

    boolean hasContiguousRows() {
        return columnStep == stored.byteSize();
    }

    /** Returns how a vector loop reads this matrix's rows, or null if none can. */
    @Nullable
    LoadConversion reading() {
        return hasContiguousRows() ? LoadConversion.of(stored, dtype) : null;
    }

    boolean hasNoGaps(long columns) {
        return hasContiguousRows() && rowStep == columns * columnStep;
    }

    public boolean isColumnMajor() {
        return !hasContiguousRows() && rowStep == stored.byteSize();
    }

    /** Returns the address of a row's first {@code n} values as f32: in place if possible, else in the tile. */
    public long read(long row, int n, long tile, Workspace space) {
        if (scaled != null) {
            scaled.read(row(row), n, tile, space);
            return tile;
        } else if (hasContiguousRows()) {
            return Codec.view(stored, dtype, row(row), FLOAT, tile, n, space);
        }
        int width = stored.byteSize();
        for (int done = 0; done < n; done += TILE) {
            int count = Math.min(TILE, n - done);
            Runs.spaced(row(row) + done * columnStep, columnStep, space.staging, width, width, count);
            Codec.widen(stored, space.staging, FLOAT, tile + 4L * done, count, space);
        }
        return dtype == stored ? tile : Codec.view(DType.F32, dtype, tile, FLOAT, tile, n, space);
    }

    /** As {@link #read}, but always into the tile, which has room for whole vectors. */
    public void readInto(long row, int n, long tile, Workspace space) {
        long values = read(row, n, tile, space);
        if (values != tile) {
            Vectors.copy(tile, values, n);
        }
    }

    /** Rounds {@code n} floats into a row. Rows are contiguous. */
    public void write(long row, int n, long values, Workspace space) {
        Codec.narrow(FLOAT, values, stored, row(row), n, Rounding.NEAREST_EVEN, 0, space);
    }
}
