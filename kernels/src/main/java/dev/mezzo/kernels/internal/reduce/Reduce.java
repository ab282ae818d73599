package dev.mezzo.kernels.internal.reduce;

import static dev.mezzo.kernels.internal.parallel.Workspace.TILE;

import dev.mezzo.kernels.internal.cast.LoadConversion;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.cast.Rectangle;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.pointwise.Chain;
import dev.mezzo.kernels.internal.pointwise.Formula;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Runs;
import dev.mezzo.kernels.internal.simd.Vectors;
import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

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

    /** The parts of a run of f64 or i64 that are folded in one pass. */
    private static final int PARTS = 8;

    private Reduce() {}

    /** Folds with {@code ADD}, {@code MUL}, {@code MAX}, {@code MIN}, {@code AND} or {@code OR}. The length is at least 1. */
    public static void fold(Formula formula, Operand in, long length, long inner, Operand out) {
        Domain domain = formula.domainFor(out.dtype());
        fold(
                formula,
                new Terms(in, space -> (index, n, tile) -> in.read(domain, index, n, tile, space)),
                length,
                inner,
                out);
    }

    /** The same for a value of a chain, which is computed as it is folded. */
    public static void fold(
            Formula formula, Chain chain, List<Operand> in, Chain.Value value, long length, long inner, Operand out) {
        fold(formula, new Terms(null, chain.reader(in, value, formula.domainFor(out.dtype()))), length, inner, out);
    }

    private record Terms(@Nullable Operand stored, Function<Workspace, Chain.Reader> readers) {
        /** Returns how many rows are best read at once. */
        int group(int length) {
            return stored == null ? 1 : RowFolds.group(length, stored);
        }

        /** Returns where a run lies if it is bf16 that can be summed as it is stored, and else 0. */
        long bf16Run(long index, int n) {
            return stored != null
                            && LoadConversion.of(stored.stored(), stored.dtype()) == LoadConversion.BF16
                            && stored.isOneRun(index, n)
                    ? stored.address(index)
                    : 0;
        }
    }

    private static void fold(Formula formula, Terms in, long length, long inner, Operand out) {
        Domain domain = formula.domainFor(out.dtype());
        long height = inner <= SHORT ? BLOCK / inner : COLUMN_BLOCK;
        long blocks = Math.ceilDiv(length, height);
        if (blocks > 1) {
            try (Workspace space = Workspace.borrow()) {
                Operand partial = Operand.scratch(space, domain.dtype, out.count() * blocks);
                inBlocks(formula, domain, in, length, inner, blocks, partial);
                fold(formula, partial, blocks, inner, out);
            }
        } else if (inner == 1) {
            alongRows(formula, domain, in, (int) length, out);
        } else {
            inBlocks(formula, domain, in, length, inner, 1, out);
        }
    }

    private static void inBlocks(
            Formula formula, Domain domain, Terms in, long length, long inner, long blocks, Operand out) {
        if (inner <= SHORT) {
            inHalves(formula, domain, in, length, (int) inner, blocks, out);
        } else {
            downColumns(formula, domain, in, length, inner, blocks, out);
        }
    }

    private static void alongRows(Formula formula, Domain domain, Terms in, int length, Operand out) {
        int group = Math.min(Math.max(in.group(length), BLOCK / length), TILE);
        Workers.split(out.count(), length, (from, to, space) -> {
            Chain.Reader terms = in.readers.apply(space);
            long tile = space.take((long) group * length * domain.width);
            long spare = space.take((long) Math.max(BLOCK, group * length) * domain.width);
            long results = space.tile(domain);
            for (long first = from; first < to; first += group) {
                int rows = (int) Math.min(group, to - first);
                long values = terms.read(first * length, rows * length, tile);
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
            Raw.setFloat(result, 0, RowFolds.extreme(values, n, formula == Formula.MAX));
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
            Chain.Reader terms = in.readers.apply(space);
            long tile = space.take((long) BLOCK * domain.width);
            for (long item = from; item < to; item++) {
                long start = item % blocks * height;
                long index = (item / blocks * length + start) * inner;
                int rows = (int) Math.min(height, length - start);
                long bf16 = sumsRows ? in.bf16Run(index, rows) : 0;
                if (bf16 != 0) {
                    Raw.setFloat(out.address(item), 0, Sums.ofBf16(bf16, rows));
                } else if (inner == 1) {
                    foldRow(formula, domain, terms.read(index, rows, tile), rows, out.address(item), tile, space);
                } else {
                    long values = terms.read(index, rows * inner, tile);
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
        int n = length;
        for (; domain.width == 8 && n >= PARTS * PARTS; n = n / PARTS + n % PARTS, source = tile) {
            long part = (long) (n / PARTS) * rowBytes;
            formula.foldRuns(domain, tile, source, part, PARTS, n / PARTS * inner);
            Runs.copy(source + PARTS * part, rowBytes, tile + part, rowBytes, n % PARTS, rowBytes);
        }
        for (; n > 1; n -= n / 2, source = tile) {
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
            Chain.Reader terms = in.readers.apply(space);
            long tile = space.take((long) BLOCK * domain.width);
            long result = space.tile(domain);
            boolean addsFloats = formula == Formula.ADD && domain == Domain.FLOAT;
            long group = (addsFloats || domain.width == 8) && strips == 1 ? BLOCK / inner : 1;
            for (long item = from; item < to; item++) {
                long resultRow = item / strips;
                long column = item % strips * TILE;
                long start = resultRow % blocks * COLUMN_BLOCK;
                long index = (resultRow / blocks * length + start) * inner + column;
                int n = (int) Math.min(TILE, inner - column);
                Raw.copy(terms.read(index, n, tile), result, (long) n * domain.width);
                long height = Math.min(COLUMN_BLOCK, length - start);
                for (long row = 1; row < height; row += group) {
                    int rows = (int) Math.min(group, height - row);
                    long values = terms.read(index + row * inner, rows * n, tile);
                    if (rows > 1 && addsFloats) {
                        Vectors.addRows(result, values, rows, n);
                    } else if (rows > 1) {
                        formula.foldRuns(domain, tile, values, 8L * n, rows, n);
                        formula.apply(domain, result, result, tile, tile, 0, n);
                    } else {
                        formula.apply(domain, result, result, values, values, 0, n);
                    }
                }
                out.write(domain, resultRow * inner + column, n, result, space);
            }
        });
    }
}
