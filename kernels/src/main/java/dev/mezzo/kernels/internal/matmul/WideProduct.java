package dev.mezzo.kernels.internal.matmul;

import static dev.mezzo.kernels.internal.simd.Simd.WIDE_LANES;
import static dev.mezzo.kernels.internal.simd.Simd.loadDoubles;
import static dev.mezzo.kernels.internal.simd.Simd.loadLongs;
import static dev.mezzo.kernels.internal.simd.Simd.storeDoubles;
import static dev.mezzo.kernels.internal.simd.Simd.storeLongs;
import static dev.mezzo.kernels.internal.simd.Simd.wide;

import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.Raw;
import jdk.incubator.vector.DoubleVector;
import jdk.incubator.vector.LongVector;
import org.jspecify.annotations.Nullable;

/** Matrix products in f64 and i64. Each element's terms are added in order, starting from its bias. */
final class WideProduct {
    private static final int HEIGHT = 64;
    private static final int WIDTH = 256;
    private static final int DEPTH = 128;
    private static final int ROWS = 4;

    /** The bytes from one row of a block to the next; off a power of two, so that rows share no cache sets. */
    private static final long STEP = 8L * WIDTH + 64;

    private WideProduct() {}

    static void multiply(Domain domain, Operand a, Operand b, @Nullable Operand bias, Operand out) {
        long m = out.size(-2);
        long n = out.size(-1);
        long inner = a.size(-1);
        long across = Math.ceilDiv(n, WIDTH);
        long perMatrix = Math.ceilDiv(m, HEIGHT) * across;
        long cost = Math.min(m, HEIGHT) * Math.min(n, WIDTH) * Math.ceilDiv(inner, 4);
        Workers.split(out.count() / (m * n) * perMatrix, cost, (from, to, space) -> {
            long left = space.take(HEIGHT * STEP);
            long right = space.take(DEPTH * STEP);
            long sums = space.take(HEIGHT * STEP);
            for (long tile = from; tile < to; tile++) {
                long matrix = tile / perMatrix;
                long top = matrix * m + tile % perMatrix / across * HEIGHT;
                long column = tile % across * WIDTH;
                int rows = (int) Math.min(HEIGHT, (matrix + 1) * m - top);
                int columns = (int) Math.min(WIDTH, n - column);
                for (int row = 0; row < rows; row++) {
                    if (bias == null) {
                        Raw.zero(sums + row * STEP, 8L * columns);
                    } else {
                        bias.readInto(domain, column, columns, sums + row * STEP, space);
                    }
                }
                for (long start = 0; start < inner; start += DEPTH) {
                    int depth = (int) Math.min(DEPTH, inner - start);
                    for (int row = 0; row < rows; row++) {
                        a.readInto(domain, (top + row) * inner + start, depth, left + row * STEP, space);
                    }
                    for (int p = 0; p < depth; p++) {
                        b.readInto(domain, (matrix * inner + start + p) * n + column, columns, right + p * STEP, space);
                    }
                    addProduct(domain, left, right, sums, rows, columns, depth);
                }
                for (int row = 0; row < rows; row++) {
                    out.write(domain, (top + row) * n + column, columns, sums + row * STEP, space);
                }
            }
        });
    }

    private static void addProduct(Domain domain, long a, long b, long sums, int rows, int columns, int depth) {
        for (int column = 0; column < columns; column += 2 * WIDE_LANES) {
            for (int row = 0; row < rows; row += domain == Domain.DOUBLE ? ROWS : 1) {
                if (domain == Domain.DOUBLE) {
                    addDoubles(a + row * STEP, b + 8L * column, sums + row * STEP + 8L * column, depth);
                } else {
                    addLongs(a + row * STEP, b + 8L * column, sums + row * STEP + 8L * column, depth);
                }
            }
        }
    }

    /** Sums four rows by two vectors. */
    private static void addDoubles(long a, long b, long sums, int depth) {
        DoubleVector c00 = loadDoubles(sums, 0);
        DoubleVector c01 = loadDoubles(sums, WIDE_LANES);
        DoubleVector c10 = loadDoubles(sums + STEP, 0);
        DoubleVector c11 = loadDoubles(sums + STEP, WIDE_LANES);
        DoubleVector c20 = loadDoubles(sums + 2 * STEP, 0);
        DoubleVector c21 = loadDoubles(sums + 2 * STEP, WIDE_LANES);
        DoubleVector c30 = loadDoubles(sums + 3 * STEP, 0);
        DoubleVector c31 = loadDoubles(sums + 3 * STEP, WIDE_LANES);
        // C2 does not count a loop that ends on "!=". It would unroll a counted one, and spill.
        for (long column = a, row = b; column != a + 8L * depth; column += 8, row += STEP) {
            DoubleVector b0 = loadDoubles(row, 0);
            DoubleVector b1 = loadDoubles(row, WIDE_LANES);
            DoubleVector x = wide(Raw.getDouble(column, 0));
            c00 = b0.fma(x, c00);
            c01 = b1.fma(x, c01);
            x = wide(Raw.getDouble(column, (int) STEP / 8));
            c10 = b0.fma(x, c10);
            c11 = b1.fma(x, c11);
            x = wide(Raw.getDouble(column, (int) STEP / 4));
            c20 = b0.fma(x, c20);
            c21 = b1.fma(x, c21);
            x = wide(Raw.getDouble(column, 3 * (int) STEP / 8));
            c30 = b0.fma(x, c30);
            c31 = b1.fma(x, c31);
        }
        storeDoubles(sums, 0, c00);
        storeDoubles(sums, WIDE_LANES, c01);
        storeDoubles(sums + STEP, 0, c10);
        storeDoubles(sums + STEP, WIDE_LANES, c11);
        storeDoubles(sums + 2 * STEP, 0, c20);
        storeDoubles(sums + 2 * STEP, WIDE_LANES, c21);
        storeDoubles(sums + 3 * STEP, 0, c30);
        storeDoubles(sums + 3 * STEP, WIDE_LANES, c31);
    }

    /** Sums one row by two vectors. */
    private static void addLongs(long a, long b, long sums, int depth) {
        LongVector first = loadLongs(sums, 0);
        LongVector second = loadLongs(sums, WIDE_LANES);
        for (int p = 0; p < depth; p++) {
            long factor = Raw.getLong(a, p);
            first = first.add(loadLongs(b + p * STEP, 0).mul(factor));
            second = second.add(loadLongs(b + p * STEP, WIDE_LANES).mul(factor));
        }
        storeLongs(sums, 0, first);
        storeLongs(sums, WIDE_LANES, second);
    }
}
