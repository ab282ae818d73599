package dev.mezzo.kernels.internal.reduce;

import static dev.mezzo.kernels.internal.parallel.Workspace.TILE;

import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.cast.Reading;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.pointwise.Formula;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.Raw;

/**
 * Folds the middle of an operand seen as [outer, length, inner]. Fixed blocks are folded first and their results
 * after, again in blocks, so rounding errors grow with the logarithm of the length and threads change nothing.
 */
public final class Reduce {
    /** The elements of a row that fold into one partial result. */
    private static final int ROW_BLOCK = 4 * TILE;

    /** The rows that fold into one partial row, when the fold runs down columns. */
    private static final int COLUMN_BLOCK = 64;

    private Reduce() {}

    /** Folds with {@code ADD}, {@code MUL}, {@code MAX} or {@code MIN}. The length is at least 1. */
    public static void fold(Formula formula, Operand in, long length, long inner, Operand out) {
        Domain domain = Domain.of(out.dtype());
        long blocks = Math.ceilDiv(length, inner == 1 ? ROW_BLOCK : COLUMN_BLOCK);
        if (blocks == 1) {
            foldBlocks(formula, domain, in, length, inner, 1, out);
            return;
        }
        try (Workspace space = Workspace.borrow()) {
            Operand partial = Operand.scratch(space, domain.dtype, out.count() * blocks);
            foldBlocks(formula, domain, in, length, inner, blocks, partial);
            fold(formula, partial, blocks, inner, out);
        }
    }

    private static void foldBlocks(
            Formula formula, Domain domain, Operand in, long length, long inner, long blocks, Operand out) {
        if (inner == 1) {
            alongRows(formula, domain, in, length, blocks, out);
        } else {
            downColumns(formula, domain, in, length, inner, blocks, out);
        }
    }

    private static void alongRows(Formula formula, Domain domain, Operand in, long length, long blocks, Operand out) {
        Workers.split(out.count(), Math.min(length, ROW_BLOCK), (from, to, space) -> {
            long tile = space.take((long) ROW_BLOCK * domain.width);
            long results = space.tile(domain);
            for (long first = from; first < to; first += TILE) {
                int count = (int) Math.min(TILE, to - first);
                for (int i = 0; i < count; i++) {
                    long start = (first + i) % blocks * ROW_BLOCK;
                    long index = (first + i) / blocks * length + start;
                    int n = (int) Math.min(ROW_BLOCK, length - start);
                    if (formula == Formula.ADD && domain == Domain.FLOAT) {
                        Raw.setFloat(results, i, sum(in, index, n, tile, space));
                    } else {
                        in.readInto(domain, index, n, tile, space);
                        foldInHalves(formula, domain, tile, n, space.staging);
                        Raw.copy(tile, results + (long) i * domain.width, domain.width);
                    }
                }
                out.write(domain, first, count, results, space);
            }
        });
    }

    private static float sum(Operand in, long index, int n, long tile, Workspace space) {
        return Reading.of(in.stored(), in.dtype()) == Reading.BF16 && in.isOneRun(index, n)
                ? Sums.ofBf16(in.address(index), n)
                : Sums.of(in.read(Domain.FLOAT, index, n, tile, space), n);
    }

    /** Leaves the fold of a tile in its first element. */
    private static void foldInHalves(Formula formula, Domain domain, long tile, int length, long spare) {
        for (int n = length; n > 1; n -= n / 2) {
            long upper = tile + (long) (n - n / 2) * domain.width;
            // A loop over whole vectors would write past the half, over the odd element in the middle.
            Raw.copy(upper - domain.width, spare, domain.width);
            formula.apply(domain, tile, tile, upper, upper, 0, n / 2);
            if (n % 2 == 1) {
                Raw.copy(spare, upper - domain.width, domain.width);
            }
        }
    }

    private static void downColumns(
            Formula formula, Domain domain, Operand in, long length, long inner, long blocks, Operand out) {
        long strips = Math.ceilDiv(inner, TILE);
        long cost = Math.min(length, COLUMN_BLOCK) * Math.min(inner, TILE);
        Workers.split(out.count() / inner * strips, cost, (from, to, space) -> {
            long tile = space.tile(domain);
            long result = space.tile(domain);
            for (long item = from; item < to; item++) {
                long resultRow = item / strips;
                long column = item % strips * TILE;
                long start = resultRow % blocks * COLUMN_BLOCK;
                long index = (resultRow / blocks * length + start) * inner + column;
                int n = (int) Math.min(TILE, inner - column);
                in.readInto(domain, index, n, result, space);
                for (long row = 1; row < Math.min(COLUMN_BLOCK, length - start); row++) {
                    long values = in.read(domain, index + row * inner, n, tile, space);
                    formula.apply(domain, result, result, values, values, 0, n);
                }
                out.write(domain, resultRow * inner + column, n, result, space);
            }
        });
    }
}
