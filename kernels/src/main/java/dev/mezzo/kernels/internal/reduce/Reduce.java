package dev.mezzo.kernels.internal.reduce;

import static dev.mezzo.kernels.internal.parallel.Workspace.TILE;

import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.cast.Reading;
import dev.mezzo.kernels.internal.cast.Rectangle;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.pointwise.Formula;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Runs;

/**
 * Folds the middle of an operand seen as [outer, length, inner]. Fixed blocks are folded first and their results
 * after, again in blocks, so rounding errors grow with the logarithm of the length and threads change nothing.
 */
public final class Reduce {
    /** The elements that fold into one partial result, or into one partial row if the rows are short. */
    private static final int BLOCK = 4 * TILE;

    /** The long rows that fold into one partial row, when the fold runs down columns. */
    private static final int COLUMN_BLOCK = 64;

    /** Up to this length, a row is too short for a loop of its own. */
    private static final int SHORT = 32;

    private Reduce() {}

    /** Folds with {@code ADD}, {@code MUL}, {@code MAX}, {@code MIN}, {@code AND} or {@code OR}. The length is at least 1. */
    public static void fold(Formula formula, Operand in, long length, long inner, Operand out) {
        fold(formula, new Terms(in, false), length, inner, out);
    }

    /** Adds up the squares of floating values, each rounded to the result's domain. */
    public static void sumSquares(Operand in, long length, long inner, Operand out) {
        fold(Formula.ADD, new Terms(in, true), length, inner, out);
    }

    private record Terms(Operand operand, boolean squared) {
        long read(Domain domain, long index, int n, long tile, Workspace space) {
            long values = operand.read(domain, index, n, tile, space);
            if (squared) {
                Formula.MUL.apply(domain, tile, values, values, values, 0, n);
            }
            return squared ? tile : values;
        }

        /** Returns where a run lies if it is bf16 that can be summed as it is stored, and else 0. */
        long bf16Run(long index, int n) {
            boolean plain = !squared && Reading.of(operand.stored(), operand.dtype()) == Reading.BF16;
            return plain && operand.isOneRun(index, n) ? operand.address(index) : 0;
        }
    }

    private static void fold(Formula formula, Terms in, long length, long inner, Operand out) {
        Domain domain = formula.domainFor(out.dtype());
        long height = inner <= SHORT ? BLOCK / inner : COLUMN_BLOCK;
        long blocks = Math.ceilDiv(length, height);
        if (blocks > 1) {
            try (Workspace space = Workspace.borrow()) {
                Operand partial = Operand.scratch(space, domain.dtype, out.count() * blocks);
                if (inner <= SHORT) {
                    inHalves(formula, domain, in, length, (int) inner, blocks, partial);
                } else {
                    downColumns(formula, domain, in, length, inner, blocks, partial);
                }
                fold(formula, partial, blocks, inner, out);
            }
        } else if (inner == 1) {
            alongRows(formula, domain, in, (int) length, out);
        } else if (inner <= SHORT) {
            inHalves(formula, domain, in, length, (int) inner, 1, out);
        } else {
            downColumns(formula, domain, in, length, inner, 1, out);
        }
    }

    private static void alongRows(Formula formula, Domain domain, Terms in, int length, Operand out) {
        int group = Math.min(Math.max(Rows.group(length, in.operand), BLOCK / length), TILE);
        Workers.split(out.count(), length, (from, to, space) -> {
            long tile = space.take((long) group * length * domain.width);
            long spare = space.take((long) Math.max(BLOCK, group * length) * domain.width);
            long results = space.tile(domain);
            for (long first = from; first < to; first += group) {
                int rows = (int) Math.min(group, to - first);
                long values = in.read(domain, first * length, rows * length, tile, space);
                if (length < SHORT) {
                    // Turned on its side, the group has a few long rows.
                    new Rectangle(values, domain.width, (long) length * domain.width)
                            .copyTo(Rectangle.packed(spare, rows, domain.width), length, rows, domain.width, space);
                    out.write(domain, first, rows, halved(formula, domain, spare, length, rows, spare, space), space);
                    continue;
                }
                for (int row = 0; row < rows; row++) {
                    foldRow(
                            formula,
                            domain,
                            values + (long) row * length * domain.width,
                            length,
                            results + (long) row * domain.width,
                            spare,
                            space);
                }
                out.write(domain, first, rows, results, space);
            }
        });
    }

    private static void foldRow(
            Formula formula, Domain domain, long values, int n, long result, long spare, Workspace space) {
        if (domain == Domain.FLOAT && formula == Formula.ADD) {
            Raw.setFloat(result, 0, Sums.of(values, n));
        } else if (domain == Domain.FLOAT && (formula == Formula.MAX || formula == Formula.MIN)) {
            Raw.setFloat(result, 0, Rows.extreme(values, n, formula == Formula.MAX));
        } else {
            Runs.copy(halved(formula, domain, values, n, 1, spare, space), 0, result, 0, 1, domain.width);
        }
    }

    /** Folds each block of short rows, which is one run of elements. */
    private static void inHalves(
            Formula formula, Domain domain, Terms in, long length, int inner, long blocks, Operand out) {
        int height = BLOCK / inner;
        boolean sumsRows = formula == Formula.ADD && inner == 1 && domain == Domain.FLOAT;
        Workers.split(out.count() / inner, Math.min(length * inner, BLOCK), (from, to, space) -> {
            long tile = space.take((long) BLOCK * domain.width);
            for (long item = from; item < to; item++) {
                long start = item % blocks * height;
                long index = (item / blocks * length + start) * inner;
                int rows = (int) Math.min(height, length - start);
                long bf16 = sumsRows ? in.bf16Run(index, rows) : 0;
                if (bf16 != 0) {
                    Raw.setFloat(out.address(item), 0, Sums.ofBf16(bf16, rows));
                } else if (inner == 1) {
                    foldRow(
                            formula,
                            domain,
                            in.read(domain, index, rows, tile, space),
                            rows,
                            out.address(item),
                            tile,
                            space);
                } else {
                    long values = in.read(domain, index, rows * inner, tile, space);
                    out.write(
                            domain,
                            item * inner,
                            inner,
                            halved(formula, domain, values, rows, inner, tile, space),
                            space);
                }
            }
        });
    }

    /** Folds the second half of some rows onto the first until one is left, in the tile, and returns its address. */
    private static long halved(
            Formula formula, Domain domain, long values, int length, int inner, long tile, Workspace space) {
        int rowBytes = inner * domain.width;
        long source = values;
        for (int n = length; n > 1; n -= n / 2, source = tile) {
            long middle = (long) (n / 2) * rowBytes;
            // A loop over whole vectors would write past the half, over the odd row in the middle.
            if (n % 2 == 1) {
                Runs.copy(source + middle, 0, space.staging, 0, 1, rowBytes);
            }
            long upper = source + (long) (n - n / 2) * rowBytes;
            formula.apply(domain, tile, source, upper, upper, 0, n / 2 * inner);
            if (n % 2 == 1) {
                Runs.copy(space.staging, 0, tile + middle, 0, 1, rowBytes);
            }
        }
        return source;
    }

    private static void downColumns(
            Formula formula, Domain domain, Terms in, long length, long inner, long blocks, Operand out) {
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
                Raw.copy(in.read(domain, index, n, tile, space), result, (long) n * domain.width);
                for (long row = 1; row < Math.min(COLUMN_BLOCK, length - start); row++) {
                    long values = in.read(domain, index + row * inner, n, tile, space);
                    formula.apply(domain, result, result, values, values, 0, n);
                }
                out.write(domain, resultRow * inner + column, n, result, space);
            }
        });
    }
}
