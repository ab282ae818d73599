package dev.mezzo.kernels.internal.reduce;

import static dev.mezzo.kernels.internal.parallel.Workspace.TILE;

import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.Raw;
import java.util.Arrays;

/**
 * Stable sorting along the last dimension. Each key is packed with its position into one long, and the longs are
 * sorted. A 64-bit key takes two rounds: its upper half, and then the lower among equals.
 */
public final class Sort {
    /** Below this many entries, comparing them is quicker than counting their digits. */
    private static final int FEW = 128;

    private static final int DIGITS = 256;

    private Sort() {}

    /** Writes the positions of each row's values in order, to contiguous i64. NaN is the largest value. */
    public static void positions(Operand in, boolean descending, Operand out) {
        int n = RowFolds.length("sort", in.size(-1));
        Domain domain = Domain.of(in.dtype());
        long flip = descending ? -1 : 0;
        Workers.split(in.count() / Math.max(n, 1), 32L * n, (from, to, space) -> {
            long tile = space.tile(domain);
            long[] entries = new long[n];
            long[] spare = new long[n < FEW ? 0 : n];
            int[] counts = new int[DIGITS];
            for (long row = from; row < to; row++) {
                // The row of results holds the keys meanwhile.
                long keys = out.address(row * n);
                for (int done = 0; done < n; done += TILE) {
                    int count = Math.min(TILE, n - done);
                    long values = in.read(domain, row * n + done, count, tile, space);
                    for (int i = 0; i < count; i++) {
                        long key = key(domain, values, i) ^ flip;
                        Raw.setLong(keys, done + i, key);
                        entries[done + i] = (key & -1L << 32) | (done + i);
                    }
                }
                sortByUpperHalf(entries, spare, counts);
                if (domain != Domain.FLOAT) {
                    sortTiesByLowerHalf(entries, keys);
                }
                for (int i = 0; i < n; i++) {
                    Raw.setLong(keys, i, entries[i] & 0xFFFF_FFFFL);
                }
            }
        });
    }

    /** A radix sort. It keeps the order of equals, which is that of their positions. */
    private static void sortByUpperHalf(long[] entries, long[] spare, int[] counts) {
        if (entries.length < FEW) {
            Arrays.sort(entries);
            return;
        }
        for (int shift = 32; shift < 64; shift += 16) {
            distribute(entries, spare, shift, counts);
            distribute(spare, entries, shift + 8, counts);
        }
    }

    private static void distribute(long[] from, long[] to, int shift, int[] counts) {
        Arrays.fill(counts, 0);
        for (long entry : from) {
            counts[digit(entry, shift)]++;
        }
        for (int digit = 0, before = 0; digit < DIGITS; digit++) {
            before += counts[digit];
            counts[digit] = before - counts[digit];
        }
        for (long entry : from) {
            to[counts[digit(entry, shift)]++] = entry;
        }
    }

    private static int digit(long entry, int shift) {
        return (int) ((entry ^ Long.MIN_VALUE) >>> shift) & (DIGITS - 1);
    }

    /** Returns a long that sorts as the value does. That of a float has all its meaning in the upper half. */
    private static long key(Domain domain, long values, int index) {
        if (domain == Domain.FLOAT) {
            return (long) RowFolds.ordered(Float.floatToIntBits(Raw.getFloat(values, index) + 0f)) << 32;
        }
        return domain == Domain.LONG ? Raw.getLong(values, index) : Scan.ordered(Raw.getDouble(values, index));
    }

    private static void sortTiesByLowerHalf(long[] entries, long keys) {
        int start = 0;
        while (start < entries.length) {
            long upper = entries[start] >> 32;
            int end = start;
            for (; end < entries.length && entries[end] >> 32 == upper; end++) {
                int position = (int) entries[end];
                entries[end] = (Raw.getLong(keys, position) << 32 ^ Long.MIN_VALUE) | position;
            }
            if (end - start > 1) {
                Arrays.sort(entries, start, end);
            }
            start = end;
        }
    }
}
