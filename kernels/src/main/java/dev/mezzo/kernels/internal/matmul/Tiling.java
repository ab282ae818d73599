package dev.mezzo.kernels.internal.matmul;

import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.simd.Simd;

/** The size of the tiles into which a matrix product's result is cut, for the threads to take. */
record Tiling(int rows, int columns) {
    /** Multiply-adds that take as long as one element of a cheap elementwise loop. */
    static final int PRODUCTS_PER_ELEMENT = 16;

    /** The rows bound the f32 sums that are kept for a half-precision result. */
    static final Limits JAVA = new Limits(1026, Gemm.WIDTH, MicroKernel.ROWS, MicroKernel.COLUMNS, 2);

    /** An accelerator blocks for the caches itself, and each further tile would cast its operands again. */
    static final Limits NATIVE = new Limits(4096, 4096, 32, 64, 1);

    /** The fewest rows over which packing the other operand is still cheap. */
    private static final int SHORT = 128;

    /** A back end's largest tile, the units of its sides, and the tiles that a thread gets of a tall result. */
    record Limits(int height, int width, int rowUnit, int columnUnit, int perThread) {}

    /** Every tile packs its own operands, so tiles are as large and as square as keeping all threads busy allows. */
    static Tiling of(Limits limits, long batch, long m, long n, long inner) {
        long down = Math.ceilDiv(m, limits.height);
        long across = Math.ceilDiv(n, limits.width);
        double grains = (double) batch * m * n * inner / PRODUCTS_PER_ELEMENT / Workers.GRAIN;
        int threads = (int) Math.clamp(grains / 2, 1, Workers.threads());
        if (batch == 1 && threads > 1 && m >= (long) threads * SHORT) {
            // By rows, as the kernels before and after are, so that each thread finds its rows in its own cache.
            long perThread = m >= 4L * threads * SHORT ? Math.ceilDiv(limits.perThread, across) : 1;
            down = Math.max(Math.ceilDiv(down, threads), perThread) * threads;
        }
        while (batch * down * across % threads != 0 && batch * down * across < 4L * threads) {
            if (m / down >= n / across && m / down > limits.rowUnit) {
                down++;
            } else if (n / across > limits.columnUnit) {
                across++;
            } else {
                break;
            }
        }
        return new Tiling(
                Simd.roundUp((int) Math.ceilDiv(m, down), limits.rowUnit),
                Simd.roundUp((int) Math.ceilDiv(n, across), limits.columnUnit));
    }
}
