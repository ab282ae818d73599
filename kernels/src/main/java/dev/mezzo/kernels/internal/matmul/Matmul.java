package dev.mezzo.kernels.internal.matmul;

import static dev.mezzo.kernels.internal.matmul.MicroKernel.COLUMNS;
import static dev.mezzo.kernels.internal.parallel.Workspace.TILE;

import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.Raw;
import org.jspecify.annotations.Nullable;

/** Batched matrix products of any strides and dtypes, cut into independent tiles for the threads. */
public final class Matmul {
    private Matmul() {}

    /**
     * Writes {@code a b + bias} to a contiguous {@code out}. The operands have the same batch dimensions and an inner
     * size of at least 1; the bias has one value per column.
     */
    public static void multiply(Operand a, Operand b, @Nullable Operand bias, Operand out) {
        if (out.count() == 0) {
            return;
        }
        Domain domain = Domain.of(out.dtype());
        if (domain == Domain.FLOAT) {
            tiled(a, b, bias, out);
        } else {
            rowByRow(domain, a, b, bias, out);
        }
    }

    private static void tiled(Operand a, Operand b, @Nullable Operand bias, Operand out) {
        long m = out.size(-2);
        long n = out.size(-1);
        long inner = a.size(-1);
        long batch = out.count() / (m * n);
        Multiplier multiplier = Multiplier.of(a.dtype(), b.dtype());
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
                        Matrix.of(b, matrix).from(0, column),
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

    /** The plain product, for f64 and the integers. */
    private static void rowByRow(Domain domain, Operand a, Operand b, @Nullable Operand bias, Operand out) {
        long m = out.size(-2);
        long n = out.size(-1);
        long inner = a.size(-1);
        Workers.split(out.count() / n, n * inner, (from, to, space) -> {
            long factors = space.tile(domain);
            long tile = space.tile(domain);
            long sums = space.tile(domain);
            for (long row = from; row < to; row++) {
                for (long column = 0; column < n; column += TILE) {
                    int count = (int) Math.min(TILE, n - column);
                    if (bias == null) {
                        Raw.zero(sums, 8L * count);
                    } else {
                        bias.readInto(domain, column, count, sums, space);
                    }
                    for (long p = 0; p < inner; p++) {
                        long factor = a.read(domain, row * inner + p, 1, factors, space);
                        long values = b.read(domain, (row / m * inner + p) * n + column, count, tile, space);
                        addMultiple(domain, sums, factor, values, count);
                    }
                    out.write(domain, row * n + column, count, sums, space);
                }
            }
        });
    }

    private static void addMultiple(Domain domain, long sums, long factor, long values, int n) {
        for (int i = 0; i < n; i++) {
            if (domain == Domain.DOUBLE) {
                double sum = Math.fma(Raw.getDouble(factor, 0), Raw.getDouble(values, i), Raw.getDouble(sums, i));
                Raw.setDouble(sums, i, sum);
            } else {
                Raw.setLong(sums, i, Raw.getLong(sums, i) + Raw.getLong(factor, 0) * Raw.getLong(values, i));
            }
        }
    }
}
