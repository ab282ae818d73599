package dev.mezzo.kernels.internal.pointwise;

import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.simd.Raw;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;

/** Random orders. */
public final class Shuffle {
    /** So many numbers are ordered at once, so that they stay in the L2 cache. */
    private static final int CACHED = 1 << 12;

    private Shuffle() {}

    /**
     * Writes to contiguous i64 the indices of some draws, from the largest to the smallest. The draws are spread evenly,
     * so their leading bits deal them into buckets, and each is nearly in order after a second dealing.
     */
    public static void write(Draws draws, Operand out) {
        long count = out.count();
        int leading = bitsFor(count / CACHED);
        long[] ends = new long[(1 << leading) + 1];
        for (long i = 0; i < count; i++) {
            ends[bucket(key(draws, i), leading) + 1]++;
        }
        for (int bucket = 1; bucket < ends.length; bucket++) {
            ends[bucket] += ends[bucket - 1];
        }
        long order = out.address(0);
        for (long i = 0; i < count; i++) {
            Raw.setLong(order + 8 * ends[bucket(key(draws, i), leading)]++, 0, i);
        }
        Workers.split(ends.length - 1, 16L * CACHED, (from, to, _) -> {
            for (int bucket = (int) from; bucket < to; bucket++) {
                long start = bucket == 0 ? 0 : ends[bucket - 1];
                sort(draws, leading, order + 8 * start, (int) (ends[bucket] - start));
            }
        });
    }

    private static int bitsFor(long count) {
        return Long.SIZE - Long.numberOfLeadingZeros(count);
    }

    /** Unsigned keys ascend where the signed draws descend. */
    private static long key(Draws draws, long index) {
        return draws.bitsAt(index) ^ Long.MAX_VALUE;
    }

    private static int bucket(long key, int bits) {
        return (int) (key >>> 1 >>> (63 - bits));
    }

    private static void sort(Draws draws, int leading, long indices, int n) {
        int bits = bitsFor(n) + 1;
        int[] starts = new int[(1 << bits) + 1];
        long[] keys = new long[n];
        for (int i = 0; i < n; i++) {
            keys[i] = key(draws, Raw.getLong(indices, i)) << leading;
            starts[bucket(keys[i], bits) + 1]++;
        }
        for (int bucket = 1; bucket < starts.length; bucket++) {
            starts[bucket] += starts[bucket - 1];
        }
        int[] order = new int[n];
        for (int i = 0; i < n; i++) {
            order[starts[bucket(keys[i], bits)]++] = i;
        }
        for (int i = 1; i < n; i++) {
            int moved = order[i];
            int place = i;
            for (; place > 0 && Long.compareUnsigned(keys[order[place - 1]], keys[moved]) > 0; place--) {
                order[place] = order[place - 1];
            }
            order[place] = moved;
        }
        for (int i = 0; i < n; i++) {
            keys[i] = Raw.getLong(indices, order[i]);
        }
        MemorySegment.copy(keys, 0, Raw.ALL, ValueLayout.JAVA_LONG_UNALIGNED, indices, n);
    }
}
