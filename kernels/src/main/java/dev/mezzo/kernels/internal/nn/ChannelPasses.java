package dev.mezzo.kernels.internal.nn;

import static dev.mezzo.kernels.internal.matmul.MicroKernel.COLUMNS;
import static dev.mezzo.kernels.internal.simd.Domain.FLOAT;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.load;
import static dev.mezzo.kernels.internal.simd.Simd.splat;
import static dev.mezzo.kernels.internal.simd.Simd.store;

import dev.mezzo.core.internal.Layout;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.matmul.Matrix;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.reduce.Sums;
import dev.mezzo.kernels.internal.simd.Inline;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Runs;
import dev.mezzo.kernels.internal.simd.Simd;
import dev.mezzo.kernels.internal.simd.Vectors;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.function.Function;
import jdk.incubator.vector.FloatVector;

/**
 * The passes over images that batch norm and group norm are made of. A <em>cell</em> is one channel of one sample. The
 * operands are [samples, pixels, channels] if the channels are {@code innermost}, and else [samples, channels, pixels].
 * None is empty. Pieces that fit the cache are summed in f32, and their sums are joined in f64.
 */
public record ChannelPasses(int samples, int channels, long pixels, boolean innermost) {
    private static final int PLANE_PIECE = 4 * Workspace.TILE;
    private static final int ROWS_PIECE = 32 * Workspace.TILE;

    /** Factors repeat with the channels. Their period is a multiple of this, which is whole vectors at any width. */
    private static final int PERIOD_UNIT = 16;

    /** Two sums for each cell. */
    @SuppressWarnings("ArrayRecordComponent") // Never compared or hashed.
    record CellSums(double[] first, double[] second) {}

    /** Some pixels of one cell, or if the channels are innermost, of all cells of a sample. */
    private record Piece(long number, int cell, long index, int pixels, int count) {}

    private interface PieceTask {
        void run(Piece piece);
    }

    int cells() {
        return samples * channels;
    }

    /** Returns how many cells a piece has. */
    private int width() {
        return innermost ? channels : 1;
    }

    private int piecePixels() {
        return (int) Math.min(pixels, innermost ? Math.clamp(ROWS_PIECE / channels, 16, 128) : PLANE_PIECE);
    }

    private long pieces() {
        return cells() / width() * Math.ceilDiv(pixels, piecePixels());
    }

    private Piece piece(long number) {
        long perCell = Math.ceilDiv(pixels, piecePixels());
        long row = Layout.quotient(number, perCell);
        long start = (number - row * perCell) * piecePixels();
        int count = (int) Math.min(piecePixels(), pixels - start);
        return new Piece(number, (int) row * width(), (row * pixels + start) * width(), count, count * width());
    }

    private void eachPiece(Function<Workspace, PieceTask> tasks) {
        Workers.split(pieces(), 2L * piecePixels() * width(), (from, to, space) -> {
            PieceTask task = tasks.apply(space);
            for (long number = from; number < to; number++) {
                task.run(piece(number));
            }
        });
    }

    private long tile(Workspace space) {
        return space.floats((long) piecePixels() * width() + COLUMNS);
    }

    /** Returns room for three sums for each cell of each piece. */
    private Matrix partialSums(Workspace space) {
        int stride = innermost ? Simd.roundUp(channels, COLUMNS) : 1;
        return Matrix.floats(space.floats(3 * pieces() * stride), stride);
    }

    /** Returns each cell's mean, and the sum of its squared deviations. */
    CellSums moments(Operand in) {
        try (Workspace shared = Workspace.borrow()) {
            Matrix partial = partialSums(shared);
            eachPiece(space -> {
                long tile = tile(space);
                return piece -> {
                    long x = in.read(FLOAT, piece.index, piece.count, tile, space);
                    if (innermost) {
                        columnMoments(x, piece.pixels, channels, partial.row(3 * piece.number), partial.rowStep());
                    } else {
                        planeMoments(x, piece.count, tile, partial.row(3 * piece.number));
                    }
                };
            });
            return joinedMoments(partial);
        }
    }

    /** Writes a centre near the mean, the sum of the deviations from it, and that of their squares. */
    private static void planeMoments(long x, int n, long tile, long out) {
        float centre = Sums.of(x, n) / n;
        float squares = Sums.ofSquaredDeviations(x, centre, n);
        float deviations = 0;
        // Only the rounding of a mean that dwarfs the spread would pass for a deviation.
        if ((double) centre * centre * n > 16.0 * squares) {
            Vectors.shiftScale(tile, x, -centre, 1f, n);
            deviations = Sums.of(tile, n);
        }
        Raw.setFloat(out, 0, centre);
        Raw.setFloat(out, 1, deviations);
        Raw.setFloat(out, 2, squares);
    }

    /** The same for each column. */
    private static void columnMoments(long x, int rows, int columns, long out, long outStep) {
        float share = 1f / rows;
        long step = 4L * columns;
        for (int i = 0; i < columns; i += COLUMNS) {
            FloatVector zero = FloatVector.zero(Simd.FLOATS);
            FloatVector left = zero, right = zero;
            long end = x + 4L * i + rows * step;
            for (long row = x + 4L * i; row != end; row += step) {
                left = left.add(load(row, 0));
                right = right.add(load(row, LANES));
            }
            left = left.mul(splat(share));
            right = right.mul(splat(share));
            FloatVector leftSum = zero, rightSum = zero, leftSquares = zero, rightSquares = zero;
            for (long row = x + 4L * i; row != end; row += step) {
                FloatVector a = load(row, 0).sub(left), b = load(row, LANES).sub(right);
                leftSum = leftSum.add(a);
                rightSum = rightSum.add(b);
                leftSquares = a.fma(a, leftSquares);
                rightSquares = b.fma(b, rightSquares);
            }
            storeBoth(out, i, left, right);
            storeBoth(out + outStep, i, leftSum, rightSum);
            storeBoth(out + 2 * outStep, i, leftSquares, rightSquares);
        }
    }

    @Inline
    private static void storeBoth(long out, int index, FloatVector left, FloatVector right) {
        store(out, index, left);
        store(out, index + LANES, right);
    }

    /** Measures every piece from the centre of its cell's first. */
    private CellSums joinedMoments(Matrix partial) {
        double[] means = new double[cells()];
        double[] deviations = new double[cells()];
        double[] squares = new double[cells()];
        int latest = -1;
        for (long number = 0; number < pieces(); number++) {
            Piece piece = piece(number);
            long row = partial.row(3 * number);
            for (int i = 0; i < width() && piece.cell != latest; i++) {
                means[piece.cell + i] = Raw.getFloat(row, i);
            }
            latest = piece.cell;
            for (int i = 0; i < width(); i++) {
                double shift = Raw.getFloat(row, i) - means[latest + i];
                double sum = Raw.getFloat(row + partial.rowStep(), i);
                deviations[latest + i] += sum + piece.pixels * shift;
                squares[latest + i] +=
                        Raw.getFloat(row + 2 * partial.rowStep(), i) + shift * (2 * sum + piece.pixels * shift);
            }
        }
        for (int cell = 0; cell < means.length; cell++) {
            double shift = deviations[cell] / (double) pixels;
            means[cell] += shift;
            squares[cell] = Math.max(squares[cell] - shift * deviations[cell], 0);
        }
        return new CellSums(means, squares);
    }

    /** Returns each cell's sum of {@code dy}, and that of {@code dy * (x - centre) * inverse}. */
    CellSums gradientSums(Operand in, Operand gradient, float[] centres, float[] inverses) {
        try (Workspace shared = Workspace.borrow()) {
            Matrix partial = partialSums(shared);
            eachPiece(space -> {
                long tile = tile(space);
                long gradientTile = tile(space);
                Factors factors = new Factors(space, centres, inverses);
                return piece -> {
                    long x = in.read(FLOAT, piece.index, piece.count, tile, space);
                    long dy = gradient.read(FLOAT, piece.index, piece.count, gradientTile, space);
                    long out = partial.row(3 * piece.number);
                    if (innermost) {
                        columnGradientSums(
                                x, dy, piece.pixels, channels, factors.of(piece), factors.step, out, partial.rowStep());
                    } else {
                        Vectors.shiftScale(tile, x, -centres[piece.cell], inverses[piece.cell], piece.count);
                        Raw.setFloat(out, 0, Sums.of(dy, piece.count));
                        Raw.setFloat(out, 1, Sums.ofProducts(dy, tile, piece.count));
                    }
                };
            });
            CellSums sums = new CellSums(new double[cells()], new double[cells()]);
            for (long number = 0; number < pieces(); number++) {
                int cell = piece(number).cell;
                long row = partial.row(3 * number);
                for (int i = 0; i < width(); i++) {
                    sums.first[cell + i] += Raw.getFloat(row, i);
                    sums.second[cell + i] += Raw.getFloat(row + partial.rowStep(), i);
                }
            }
            return sums;
        }
    }

    private static void columnGradientSums(
            long x, long dy, int rows, int columns, long factors, long factorStep, long out, long outStep) {
        long step = 4L * columns;
        for (int i = 0; i < columns; i += COLUMNS) {
            FloatVector leftCentre = load(factors, i), rightCentre = load(factors, i + LANES);
            FloatVector leftInverse = load(factors + factorStep, i),
                    rightInverse = load(factors + factorStep, i + LANES);
            FloatVector zero = FloatVector.zero(Simd.FLOATS);
            FloatVector left = zero, right = zero, leftProducts = zero, rightProducts = zero;
            long end = 4L * i + rows * step;
            for (long row = 4L * i; row != end; row += step) {
                FloatVector a = load(dy + row, 0), b = load(dy + row, LANES);
                left = left.add(a);
                right = right.add(b);
                leftProducts = load(x + row, 0).sub(leftCentre).mul(leftInverse).fma(a, leftProducts);
                rightProducts =
                        load(x + row, LANES).sub(rightCentre).mul(rightInverse).fma(b, rightProducts);
            }
            storeBoth(out, i, left, right);
            storeBoth(out + outStep, i, leftProducts, rightProducts);
        }
    }

    /** Writes {@code (x - centre) * gain + shift}. */
    void affine(Operand in, float[] centres, float[] gains, float[] shifts, Operand out) {
        eachPiece(space -> {
            long tile = tile(space);
            Factors factors = new Factors(space, centres, gains, shifts);
            return piece -> eachStrip(piece, factors.period, (index, n) -> {
                long y = out.target(FLOAT, index, n, tile);
                affine(y, in.read(FLOAT, index, n, tile, space), factors.of(piece), factors.step, factors.period, n);
                out.write(FLOAT, index, n, y, space);
            });
        });
    }

    private static void affine(long out, long x, long factors, long step, int period, int n) {
        for (int i = 0, j = 0; i < n; i += LANES, j = j + LANES == period ? 0 : j + LANES) {
            store(out, i, load(x, i).sub(load(factors, j)).fma(load(factors + step, j), load(factors + 2 * step, j)));
        }
    }

    /** Writes {@code (dy * weight + (x - centre) * inverse * slope + offset) * inverse}. */
    void inputGradient(
            Operand in,
            Operand gradient,
            float[] centres,
            float[] inverses,
            float[] weights,
            float[] slopes,
            float[] offsets,
            Operand out) {
        eachPiece(space -> {
            long tile = tile(space);
            long gradientTile = tile(space);
            Factors factors = new Factors(space, centres, inverses, weights, slopes, offsets);
            return piece -> eachStrip(piece, factors.period, (index, n) -> {
                long dx = out.target(FLOAT, index, n, tile);
                inputGradient(
                        dx,
                        in.read(FLOAT, index, n, tile, space),
                        gradient.read(FLOAT, index, n, gradientTile, space),
                        factors.of(piece),
                        factors.step,
                        factors.period,
                        n);
                out.write(FLOAT, index, n, dx, space);
            });
        });
    }

    private static void inputGradient(long out, long x, long dy, long factors, long step, int period, int n) {
        for (int i = 0, j = 0; i < n; i += LANES, j = j + LANES == period ? 0 : j + LANES) {
            FloatVector inverse = load(factors + step, j);
            FloatVector moved = load(x, i)
                    .sub(load(factors, j))
                    .mul(inverse)
                    .fma(load(factors + 3 * step, j), load(factors + 4 * step, j));
            store(out, i, load(dy, i).fma(load(factors + 2 * step, j), moved).mul(inverse));
        }
    }

    private interface StripTask {
        void run(long index, int n);
    }

    /** Cuts a piece into whole periods that stay in the L1 cache between their conversions. */
    private static void eachStrip(Piece piece, int period, StripTask task) {
        int length = Math.max(2 * Workspace.TILE / period, 1) * period;
        for (int done = 0; done < piece.count; done += length) {
            task.run(piece.index + done, Math.min(length, piece.count - done));
        }
    }

    /** One thread's rows of numbers that each cell has, for the lanes of a piece. */
    private final class Factors {
        final int period =
                innermost ? channels * (PERIOD_UNIT / Integer.lowestOneBit(channels | PERIOD_UNIT)) : PERIOD_UNIT;
        final long step = 4L * (period + COLUMNS);
        private final float[][] values;
        private final long address;
        private int cell = -1;

        Factors(Workspace space, float[]... values) {
            this.values = values;
            this.address = space.take(values.length * step);
        }

        long of(Piece piece) {
            for (int row = 0; row < values.length && cell != piece.cell; row++) {
                long to = address + row * step;
                if (innermost) {
                    MemorySegment.copy(
                            values[row], piece.cell, Raw.ALL, ValueLayout.JAVA_FLOAT_UNALIGNED, to, channels);
                    Runs.copy(to, 0, to + 4L * channels, 4L * channels, period / channels - 1, 4 * channels);
                } else {
                    Vectors.fill(to, values[row][piece.cell], period);
                }
            }
            cell = piece.cell;
            return address;
        }
    }
}
