package dev.mezzo.kernels.internal.nn;

import static dev.mezzo.kernels.internal.simd.Domain.DOUBLE;
import static dev.mezzo.kernels.internal.simd.Simd.WIDE_LANES;
import static dev.mezzo.kernels.internal.simd.Simd.loadDoubles;
import static dev.mezzo.kernels.internal.simd.Simd.storeDoubles;
import static dev.mezzo.kernels.internal.simd.Simd.wide;

import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Runs;
import dev.mezzo.kernels.internal.simd.Simd;
import java.util.List;
import java.util.function.Consumer;
import jdk.incubator.vector.DoubleVector;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.VectorMask;
import jdk.incubator.vector.VectorOperators;
import org.jspecify.annotations.Nullable;

/**
 * The largest or the mean value in each of a grid of rectangles, a row of pixels at a time. Operands are [batch, height,
 * width, channels], with planes of fewer than {@link Raw#MAX_INDEX} pixels. A vector has a lane for each channel, in
 * f64, where no sum of narrower values overflows.
 */
public final class Pool {
    /**
     * Every {@code step}th pixel from {@code start} up to {@code end} along one axis. They count as {@code length} in a
     * mean, whose step is 1.
     */
    public record Span(int start, int end, int step, int length) {
        boolean has(int pixel) {
            return pixel >= start && pixel < end && (pixel - start) % step == 0;
        }
    }

    /** Stands for the winner of a dilated window that holds only padding. */
    private static final int NOWHERE = -1;

    /** The elements of a row that stay in the L2 cache. Longer rows are taken a few channels at a time. */
    private static final int CACHED = 1 << 13;

    private final Span[] down;
    private final Span[] across;
    private final int width;

    public Pool(int width, List<Span> down, List<Span> across) {
        this.down = down.toArray(Span[]::new);
        this.across = across.toArray(Span[]::new);
        this.width = width;
    }

    /** Also writes to the i32 {@code winners} where in its plane each maximum, the first of equals, lies. */
    public void max(Operand images, Operand result, @Nullable Operand winners) {
        if (winners == null && Domain.of(images.dtype()) == Domain.FLOAT) {
            maxOfFloats(images, result);
            return;
        }
        eachRow(result, DOUBLE, rows -> {
            long best = rows.sums(across.length, Double.NEGATIVE_INFINITY);
            long places = rows.sums(across.length, NOWHERE);
            Span span = down[rows.y];
            for (int y = span.start; y < span.end; y += span.step) {
                keepWinners(rows.read(images, y, 0), rows.channels, y * width, best, places, rows.step);
            }
            rows.write(result, best);
            if (winners != null) {
                rows.write(winners, places);
            }
        });
    }

    /** Without places to count or sums to make, f32 loses nothing. */
    private void maxOfFloats(Operand images, Operand result) {
        eachRow(result, Domain.FLOAT, rows -> {
            long best = rows.sums(across.length, Double.NEGATIVE_INFINITY);
            Span span = down[rows.y];
            for (int y = span.start; y < span.end; y += span.step) {
                keepLargest(rows.read(images, y, 0), rows.channels, best, rows.step);
            }
            rows.write(result, best);
        });
    }

    private void keepLargest(long pixels, int channels, long best, long step) {
        for (int cell = 0; cell < across.length; cell++) {
            Span span = across[cell];
            int start = span.start, end = span.end, gap = span.step;
            for (int i = 0; i < channels; i += Simd.LANES) {
                FloatVector largest = Simd.load(best + cell * step, i);
                for (int x = start; x < end; x += gap) {
                    FloatVector value = Simd.load(pixels + 4L * x * channels, i);
                    largest = value.blend(
                            largest,
                            value.compare(VectorOperators.LE, largest)
                                    .or(largest.compare(VectorOperators.NE, largest)));
                }
                Simd.store(best + cell * step, i, largest);
            }
        }
    }

    private void keepWinners(long pixels, int channels, int firstPlace, long best, long places, long step) {
        for (int cell = 0; cell < across.length; cell++) {
            Span span = across[cell];
            int end = span.end, gap = span.step;
            for (int x = span.start; x < end; x += gap) {
                DoubleVector place = wide(firstPlace + x);
                for (int i = 0; i < channels; i += WIDE_LANES) {
                    DoubleVector value = loadDoubles(pixels + 8L * x * channels, i);
                    DoubleVector largest = loadDoubles(best + cell * step, i);
                    DoubleVector winner = loadDoubles(places + cell * step, i);
                    // NaN beats every number, and anything beats nothing.
                    VectorMask<Double> stays = value.compare(VectorOperators.LE, largest)
                            .or(largest.compare(VectorOperators.NE, largest))
                            .and(winner.compare(VectorOperators.GE, wide(0)));
                    storeDoubles(best + cell * step, i, value.blend(largest, stays));
                    storeDoubles(places + cell * step, i, place.blend(winner, stays));
                }
            }
        }
    }

    public void maxGradient(Operand ofResult, Operand winners, Operand ofImages) {
        eachRow(ofImages, DOUBLE, rows -> {
            long sums = rows.sums(width, 0);
            for (int cell = firstWindowOver(rows.y); cell >= 0; cell = nextWindowOver(rows.y, cell + 1)) {
                addWhereWon(
                        rows.read(ofResult, cell, 0),
                        rows.read(winners, cell, 1),
                        rows.channels,
                        rows.y * width,
                        sums,
                        rows.step);
            }
            rows.write(ofImages, sums);
        });
    }

    private void addWhereWon(long gradients, long winners, int channels, int firstPlace, long sums, long step) {
        for (int cell = 0; cell < across.length; cell++) {
            Span span = across[cell];
            int end = span.end, gap = span.step;
            long offset = 8L * cell * channels;
            for (int x = span.start; x < end; x += gap) {
                DoubleVector place = wide(firstPlace + x);
                for (int i = 0; i < channels; i += WIDE_LANES) {
                    DoubleVector won = wide(0).blend(
                                    loadDoubles(gradients + offset, i),
                                    loadDoubles(winners + offset, i).eq(place));
                    storeDoubles(
                            sums + x * step, i, loadDoubles(sums + x * step, i).add(won));
                }
            }
        }
    }

    public void mean(Operand images, Operand result) {
        eachRow(result, DOUBLE, rows -> {
            long sums = rows.sums(across.length, 0);
            Span span = down[rows.y];
            for (int y = span.start; y < span.end; y++) {
                addWindows(
                        rows.read(images, y, 0), rows.channels, y == span.end - 1 ? span.length : 0, sums, rows.step);
            }
            rows.write(result, sums);
        });
    }

    /** A window's last row comes with its height, and turns the sums into means. */
    private void addWindows(long pixels, int channels, int height, long sums, long step) {
        for (int cell = 0; cell < across.length; cell++) {
            Span span = across[cell];
            int start = span.start, end = span.end;
            double area = (double) height * span.length;
            for (int i = 0; i < channels; i += WIDE_LANES) {
                DoubleVector sum = loadDoubles(sums + cell * step, i);
                for (int x = start; x != end; x++) {
                    sum = sum.add(loadDoubles(pixels + 8L * x * channels, i));
                }
                storeDoubles(sums + cell * step, i, sum);
                if (height > 0) {
                    storeDoubles(sums + cell * step, i, sum.div(wide(area)));
                }
            }
        }
    }

    public void meanGradient(Operand ofResult, Operand ofImages) {
        eachRow(ofImages, DOUBLE, rows -> {
            long sums = rows.sums(width, 0);
            for (int cell = firstWindowOver(rows.y); cell >= 0; cell = nextWindowOver(rows.y, cell + 1)) {
                addShares(rows.read(ofResult, cell, 0), rows.channels, down[cell].length, sums, rows.step);
            }
            rows.write(ofImages, sums);
        });
    }

    private void addShares(long gradients, int channels, int height, long sums, long step) {
        for (int cell = 0; cell < across.length; cell++) {
            Span span = across[cell];
            int start = span.start, end = span.end;
            double area = (double) height * span.length;
            for (int i = 0; i < channels; i += WIDE_LANES) {
                DoubleVector share =
                        loadDoubles(gradients + 8L * cell * channels, i).div(wide(area));
                for (int x = start; x != end; x++) {
                    storeDoubles(
                            sums + x * step, i, loadDoubles(sums + x * step, i).add(share));
                }
            }
        }
    }

    /** Returns the first row of windows that holds a row of pixels, or -1. */
    private int firstWindowOver(int y) {
        int first = 0;
        for (int last = down.length; first < last; ) {
            int middle = (first + last) >>> 1;
            if (down[middle].end > y) {
                last = middle;
            } else {
                first = middle + 1;
            }
        }
        return nextWindowOver(y, first);
    }

    private int nextWindowOver(int y, int first) {
        for (int cell = first; cell < down.length && down[cell].start - down[cell].step < y; cell++) {
            if (down[cell].has(y)) {
                return cell;
            }
        }
        return -1;
    }

    private void eachRow(Operand target, Domain domain, Consumer<Rows> task) {
        if (target.count() == 0) {
            return;
        }
        int longest = Math.max(width, across.length);
        int together = (int) Math.min(target.size(3), longest > CACHED ? 1 : Math.max((CACHED / longest) & -16, 16));
        long slices = Math.ceilDiv(target.size(3), together);
        long height = target.size(1);
        Workers.split(target.size(0) * height * slices, 8L * longest * together, (from, to, space) -> {
            Rows rows = new Rows(domain, longest, together, space);
            long mark = space.mark();
            for (long item = from; item < to; item++) {
                long channel = item % slices * together;
                rows.moveTo(item / slices / height, (int) (item / slices % height), channel, (int)
                        Math.min(together, target.size(3) - channel));
                task.accept(rows);
                space.rewind(mark);
            }
        });
    }

    /** Reads and writes some channels of one image, for one row of the target. */
    private static final class Rows {
        int y;
        int channels;

        /** The bytes from one pixel's sums to the next, which leave room for whole vectors. */
        long step;

        private long image;
        private long channel;
        private final Domain domain;
        private final long tileBytes;
        private final long tiles;
        private final Workspace space;

        Rows(Domain domain, int longest, int mostChannels, Workspace space) {
            this.domain = domain;
            this.space = space;
            this.tileBytes = 8L * longest * mostChannels + 128;
            this.tiles = space.take(2 * tileBytes);
        }

        void moveTo(long image, int y, long channel, int channels) {
            this.image = image;
            this.y = y;
            this.channel = channel;
            this.channels = channels;
            this.step = Simd.roundUp(domain.width * channels, Simd.VECTOR_BYTES);
        }

        long sums(int pixels, double start) {
            long sums = space.take(pixels * step);
            if (domain == DOUBLE) {
                Raw.setDouble(tiles, 0, start);
            } else {
                Raw.setFloat(tiles, 0, (float) start);
            }
            int together = (int) Math.max(CACHED / step, 1);
            Runs.repeat(tiles, 0, domain.width, sums, together * step, pixels / together, (int) (together * step));
            Runs.repeat(
                    tiles, 0, domain.width, sums + (pixels - pixels % together) * step, step, pixels % together, (int)
                            step);
            return sums;
        }

        private Operand sliced(Operand operand) {
            return channels == operand.size(3)
                    ? operand
                    : operand.with(operand.layout().slice(3, channel, channels, 1));
        }

        /** Reads a row into the first tile or the second. */
        long read(Operand operand, int row, int tile) {
            int n = (int) operand.size(2) * channels;
            return sliced(operand)
                    .read(domain, (image * operand.size(1) + row) * n, n, tiles + tile * tileBytes, space);
        }

        void write(Operand operand, long sums) {
            int n = (int) operand.size(2) * channels;
            int bytes = domain.width * channels;
            boolean padded = step != bytes;
            Runs.copy(sums, step, tiles, bytes, padded ? (int) operand.size(2) : 0, bytes);
            sliced(operand).write(domain, (image * operand.size(1) + y) * n, n, padded ? tiles : sums, space);
        }
    }
}
