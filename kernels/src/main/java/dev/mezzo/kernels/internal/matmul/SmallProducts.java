package dev.mezzo.kernels.internal.matmul;

import static dev.mezzo.kernels.internal.parallel.Workspace.TILE;
import static dev.mezzo.kernels.internal.simd.Domain.FLOAT;
import static dev.mezzo.kernels.internal.simd.Simd.FLOATS;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.load;
import static dev.mezzo.kernels.internal.simd.Simd.splat;
import static dev.mezzo.kernels.internal.simd.Simd.store;

import dev.mezzo.kernels.internal.cast.Codec;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Vectors;
import jdk.incubator.vector.FloatVector;
import org.jspecify.annotations.Nullable;

/** A batch of matrices so small that setting up a product for each would take longer than the product. */
final class SmallProducts {
    private static final int MOST_ELEMENTS = 256;

    private SmallProducts() {}

    static boolean serves(long m, long inner, long n) {
        return Math.max(m, n) <= MOST_ELEMENTS
                && inner <= MOST_ELEMENTS
                && Math.max(Math.max(m, n) * inner, m * n) <= MOST_ELEMENTS;
    }

    static void multiply(Operand a, Operand b, @Nullable Operand bias, Operand out) {
        int m = (int) out.size(-2);
        int n = (int) out.size(-1);
        int inner = (int) a.size(-1);
        int group = TILE / Math.max(Math.max(m, n) * inner, m * n);
        Operand addend = bias == null ? null : bias.with(bias.layout().expand(out.shape()));
        Workers.split(out.count() / ((long) m * n), 2L * m * inner, (from, to, space) -> {
            long left = space.tile(FLOAT);
            long right = space.tile(FLOAT);
            long results = space.tile(FLOAT);
            for (long first = from; first < to; first += group) {
                int count = (int) Math.min(group, to - first);
                long x = a.read(FLOAT, first * m * inner, count * m * inner, left, space);
                long y = b.read(FLOAT, first * inner * n, count * inner * n, right, space);
                for (long i = 0; i < count; i++) {
                    multiply(x + 4 * i * m * inner, y + 4 * i * inner * n, results + 4 * i * m * n, m, inner, n);
                }
                int length = count * m * n;
                if (addend != null) {
                    Vectors.add(results, results, addend.read(FLOAT, first * m * n, length, left, space), length);
                }
                out.write(
                        FLOAT,
                        first * m * n,
                        length,
                        Codec.rounded(out.stored(), out.dtype(), results, length, space),
                        space);
            }
        });
    }

    /** A row's last vector spills into the next row, which is written after it. */
    private static void multiply(long a, long b, long c, int m, int inner, int n) {
        for (int row = 0, column = 0; row < m; ) {
            FloatVector sum = FloatVector.zero(FLOATS);
            for (int p = 0; p < inner; p++) {
                sum = load(b, p * n + column).fma(splat(Raw.getFloat(a, row * inner + p)), sum);
            }
            store(c, row * n + column, sum);
            column += LANES;
            if (column >= n) {
                column = 0;
                row++;
            }
        }
    }
}
