package dev.mezzo.kernels.internal.nn;

import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.reduce.Scan;
import dev.mezzo.kernels.internal.reduce.Sums;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Vectors;
import java.util.List;

/**
 * The largest or the mean value in each of a grid of rectangles, plane by plane. Images are floating, [.., height,
 * width], with planes of fewer than {@link Raw#MAX_INDEX} pixels.
 */
public final class Pool {
    /** Every {@code step}th pixel from {@code start} up to {@code end} along one axis. They count as {@code length} in a mean, whose step is 1. */
    public record Span(int start, int end, int step, int length) {}

    /** Stands for the winner of a dilated window that holds only padding. */
    private static final int NOWHERE = -1;

    private final Span[] down;
    private final Span[] across;
    private final int width;
    private final int pixels;
    private final int cells;

    public Pool(int height, int width, List<Span> down, List<Span> across) {
        this.down = down.toArray(Span[]::new);
        this.across = across.toArray(Span[]::new);
        this.width = width;
        this.pixels = height * width;
        this.cells = down.size() * across.size();
    }

    /** Also writes to the contiguous i32 {@code winners} where in its plane each maximum, the first of equals, lies. */
    public void max(Operand images, Operand result, Operand winners) {
        eachPlane(images, pixels, result, cells, (domain, plane, in, out) -> {
            long chosen = winners.address(plane * cells);
            int cell = 0;
            for (Span rows : down) {
                for (Span columns : across) {
                    int winner = largest(domain, in, rows, columns);
                    Raw.setInt(chosen, cell, winner);
                    set(domain, out, cell++, winner == NOWHERE ? Double.NEGATIVE_INFINITY : get(domain, in, winner));
                }
            }
        });
    }

    private int largest(Domain domain, long in, Span rows, Span columns) {
        int winner = NOWHERE;
        long best = Long.MIN_VALUE;
        for (int y = rows.start; y < rows.end; y += rows.step) {
            for (int i = y * width + columns.start; i < y * width + columns.end; i += columns.step) {
                long rank = Scan.ordered(get(domain, in, i));
                winner = rank > best ? i : winner;
                best = Math.max(rank, best);
            }
        }
        return winner;
    }

    public void maxGradient(Operand ofResult, Operand winners, Operand ofImages) {
        eachPlane(ofResult, cells, ofImages, pixels, (domain, plane, in, out) -> {
            long chosen = winners.address(plane * cells);
            Raw.zero(out, (long) pixels * domain.width);
            for (int cell = 0; cell < cells; cell++) {
                int winner = Raw.getInt(chosen, cell);
                if (winner != NOWHERE) {
                    set(domain, out, winner, get(domain, out, winner) + get(domain, in, cell));
                }
            }
        });
    }

    public void mean(Operand images, Operand result) {
        eachPlane(images, pixels, result, cells, (domain, _, in, out) -> {
            int cell = 0;
            for (Span rows : down) {
                for (Span columns : across) {
                    set(domain, out, cell++, sum(domain, in, rows, columns) / ((double) rows.length * columns.length));
                }
            }
        });
    }

    private double sum(Domain domain, long in, Span rows, Span columns) {
        // Whole rows are one run, whose sum in f32 serves unless it overflows.
        if (domain == Domain.FLOAT && columns.end - columns.start == width && rows.end > rows.start) {
            float sum = Sums.of(in + 4L * rows.start * width, (rows.end - rows.start) * width);
            if (Float.isFinite(sum)) {
                return sum;
            }
        }
        double sum = 0;
        for (int y = rows.start; y < rows.end; y++) {
            for (int x = columns.start; x < columns.end; x++) {
                sum += get(domain, in, y * width + x);
            }
        }
        return sum;
    }

    public void meanGradient(Operand ofResult, Operand ofImages) {
        eachPlane(ofResult, cells, ofImages, pixels, (domain, _, in, out) -> {
            if (cells == 1
                    && domain == Domain.FLOAT
                    && (down[0].end - down[0].start) * (across[0].end - across[0].start) == pixels) {
                Vectors.fill(out, (float) (get(domain, in, 0) / ((double) down[0].length * across[0].length)), pixels);
                return;
            }
            Raw.zero(out, (long) pixels * domain.width);
            int cell = 0;
            for (Span rows : down) {
                for (Span columns : across) {
                    double share = get(domain, in, cell++) / ((double) rows.length * columns.length);
                    for (int y = rows.start; y < rows.end; y++) {
                        for (int x = columns.start; x < columns.end; x++) {
                            set(domain, out, y * width + x, get(domain, out, y * width + x) + share);
                        }
                    }
                }
            }
        });
    }

    private interface PlaneTask {
        void run(Domain domain, long plane, long in, long out);
    }

    private static void eachPlane(Operand source, int sourceSize, Operand target, int targetSize, PlaneTask task) {
        if (target.count() == 0) {
            return;
        }
        Domain domain = Domain.of(target.dtype());
        Workers.split(target.count() / targetSize, 4L * (sourceSize + targetSize), (from, to, space) -> {
            long tile = space.take((long) sourceSize * domain.width);
            long out = space.take((long) targetSize * domain.width);
            for (long plane = from; plane < to; plane++) {
                task.run(domain, plane, source.read(domain, plane * sourceSize, sourceSize, tile, space), out);
                target.write(domain, plane * targetSize, targetSize, out, space);
            }
        });
    }

    private static double get(Domain domain, long address, int index) {
        return domain == Domain.FLOAT ? Raw.getFloat(address, index) : Raw.getDouble(address, index);
    }

    private static void set(Domain domain, long address, int index, double value) {
        if (domain == Domain.FLOAT) {
            Raw.setFloat(address, index, (float) value);
        } else {
            Raw.setDouble(address, index, value);
        }
    }
}
