package dev.mezzo.kernels.internal.matmul;

import static dev.mezzo.kernels.internal.matmul.MicroKernel.COLUMNS;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.internal.cast.Fill;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.cast.ScaledMatrix;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.pointwise.Elementwise;
import dev.mezzo.kernels.internal.pointwise.Formula;
import dev.mezzo.kernels.internal.reduce.Reduce;
import dev.mezzo.kernels.internal.reduce.Sums;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.Raw;
import java.util.function.LongFunction;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Batched matrix products of any strides and dtypes, cut into independent tiles for the threads. */
public final class Matmul {
    /** The long side of a thin product is shared out in pieces of this size, of which a thread takes some together. */
    private static final int PIECE = 32;

    private static final int MOST_PIECES = 64;

    /** The terms of a long dot product that are summed in f32. */
    private static final int DOT_BLOCK = 2 * Workspace.TILE;

    private Matmul() {}

    /** Writes {@code a b + bias} to a contiguous {@code out}. The operands have the same batch dimensions and an inner
     * size of at least 1; the bias has one value per column.
     */
    public static void multiply(Operand a, Operand b, @Nullable Operand bias, Operand out) {
        if (out.count() == 0) {
            return;
        }
        Domain domain = Domain.of(out.dtype());
        long m = out.size(-2);
        long n = out.size(-1);
        long inner = a.size(-1);
        if (domain != Domain.FLOAT) {
            WideProduct.multiply(domain, a, b, bias, out);
        } else if (inner == 1 && out.stored() == out.dtype()) {
            outer(a, b, bias, out);
        } else if (m == 1 && n == 1 && inner >= DOT_BLOCK && out.stored() == out.dtype()) {
            dots(a, b, bias, out);
        } else if (SmallProducts.serves(m, inner, n)) {
            SmallProducts.multiply(a, b, bias, out);
        } else if (ThinProduct.serves(Math.min(m, n), inner)) {
            thin(a, matrix -> Matrix.of(b, matrix), bias, out, m > n);
        } else {
            tiled(a, matrix -> Matrix.of(b, matrix), Multiplier.of(a.dtype(), b.dtype()), bias, out);
        }
    }

    /** The same for one matrix times scaled values, or times their transpose. The result is f32 or a half type. */
    public static void multiply(Operand a, ScaledMatrix b, boolean transposed, @Nullable Operand bias, Operand out) {
        Matrix right = transposed ? Matrix.of(b).transposed() : Matrix.of(b);
        if (transposed && ThinProduct.serves(out.size(0), b.columns)) {
            thin(a, _ -> right, bias, out, false);
        } else {
            tiled(a, _ -> right, Multiplier.of(a.dtype()), bias, out);
        }
    }

    /** The same for floats and so few columns that {@link ThinProduct} serves, in its order for any number of rows. */
    public static void multiplyByFewColumns(Operand a, Operand b, @Nullable Operand bias, Operand out) {
        thin(a, matrix -> Matrix.of(b, matrix), bias, out, true);
    }

    private static void outer(Operand a, Operand b, @Nullable Operand bias, Operand out) {
        try (Workspace space = Workspace.borrow()) {
            Operand zero = Operand.scratch(space, DType.F32);
            Fill.real(zero, 0);
            Operand[] terms = Stream.of(a, b, bias == null ? zero : bias)
                    .map(term -> term.with(term.layout().expand(out.shape())))
                    .toArray(Operand[]::new);
            Elementwise.apply(Formula.MUL_ADD, DType.F32, out, terms);
        }
    }

    /** Two long vectors are each read once, so nothing is packed. */
    private static void dots(Operand a, Operand b, @Nullable Operand bias, Operand out) {
        long inner = a.size(-1);
        long blocks = Math.ceilDiv(inner, DOT_BLOCK);
        try (Workspace shared = Workspace.borrow()) {
            Operand partial = Operand.scratch(shared, DType.F32, out.count(), blocks);
            Workers.split(partial.count(), DOT_BLOCK, (from, to, space) -> {
                long left = space.floats(DOT_BLOCK);
                long right = space.floats(DOT_BLOCK);
                for (long item = from; item < to; item++) {
                    long start = item % blocks * DOT_BLOCK;
                    long index = item / blocks * inner + start;
                    int n = (int) Math.min(DOT_BLOCK, inner - start);
                    float sum = Sums.ofProducts(
                            a.read(Domain.FLOAT, index, n, left, space),
                            b.read(Domain.FLOAT, index, n, right, space),
                            n);
                    float added =
                            bias == null || start > 0 ? 0 : Raw.getFloat(bias.read(Domain.FLOAT, 0, 1, left, space), 0);
                    Raw.setFloat(partial.address(item), 0, sum + added);
                }
            });
            Reduce.fold(Formula.ADD, partial, blocks, 1, out);
        }
    }

    /** A product with few columns is made as its transpose, which has few rows. The threads share out the long side. */
    private static void thin(
            Operand a, LongFunction<Matrix> b, @Nullable Operand bias, Operand out, boolean transposed) {
        int rows = (int) out.size(transposed ? -1 : -2);
        long columns = out.size(transposed ? -2 : -1);
        long inner = a.size(-1);
        long pieces = Math.ceilDiv(columns, PIECE);
        long cost = Math.min(columns, PIECE) * inner * Math.ceilDiv(rows, 4) / 2;
        Workers.split(out.count() / (rows * columns) * pieces, cost, (from, to, space) -> {
            long biasTile = space.floats(PIECE * MOST_PIECES);
            for (long piece = from; piece < to; ) {
                long matrix = piece / pieces;
                long taken = Math.min(Math.min(to, (matrix + 1) * pieces) - piece, MOST_PIECES);
                long column = (piece - matrix * pieces) * PIECE;
                int count = (int) Math.min(taken * PIECE, columns - column);
                Matrix addend = bias == null
                        ? null
                        : Matrix.floats(
                                bias.read(
                                        Domain.FLOAT,
                                        transposed ? 0 : column,
                                        transposed ? rows : count,
                                        biasTile,
                                        space),
                                0);
                Matrix left = Matrix.of(a, matrix);
                Matrix right = b.apply(matrix);
                Matrix result = Matrix.of(out, matrix);
                if (transposed) {
                    ThinProduct.multiply(
                            right.transposed(),
                            left.transposed().from(0, column),
                            addend == null ? null : addend.transposed(),
                            result.transposed().from(0, column),
                            rows,
                            count,
                            inner,
                            space);
                } else {
                    ThinProduct.multiply(
                            left, right.from(0, column), addend, result.from(0, column), rows, count, inner, space);
                }
                piece += taken;
            }
        });
    }

    private static void tiled(
            Operand a, LongFunction<Matrix> b, Multiplier multiplier, @Nullable Operand bias, Operand out) {
        long m = out.size(-2);
        long n = out.size(-1);
        long inner = a.size(-1);
        long batch = out.count() / (m * n);
        Tiling tiling = Tiling.of(multiplier.offloads(m, n, inner) ? Tiling.NATIVE : Tiling.JAVA, batch, m, n, inner);
        long across = Math.ceilDiv(n, tiling.columns());
        long perMatrix = Math.ceilDiv(m, tiling.rows()) * across;
        long cost = Math.ceilDiv(inner, Tiling.PRODUCTS_PER_ELEMENT) * tiling.rows() * tiling.columns();
        Workers.split(batch * perMatrix, cost, (from, to, space) -> {
            long biasTile = space.floats(tiling.columns() + COLUMNS);
            for (long tile = from; tile < to; tile++) {
                long matrix = tile / perMatrix;
                long row = tile % perMatrix / across * tiling.rows();
                long column = tile % across * tiling.columns();
                int columns = (int) Math.min(tiling.columns(), n - column);
                multiplier.multiply(
                        Matrix.of(a, matrix).from(row, 0),
                        b.apply(matrix).from(0, column),
                        bias == null
                                ? null
                                : Matrix.floats(bias.read(Domain.FLOAT, column, columns, biasTile, space), 0),
                        Matrix.of(out, matrix).from(row, column),
                        (int) Math.min(tiling.rows(), m - row),
                        columns,
                        inner,
                        space);
            }
        });
    }
}
