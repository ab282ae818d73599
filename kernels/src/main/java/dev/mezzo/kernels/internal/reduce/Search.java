package dev.mezzo.kernels.internal.reduce;

import static dev.mezzo.kernels.internal.parallel.Workspace.TILE;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static jdk.incubator.vector.VectorOperators.NE;

import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Simd;
import dev.mezzo.kernels.internal.simd.Vectors;
import java.util.Arrays;

/** Finds the elements of a boolean operand that are true. No other thread may write to it between the two calls. */
public final class Search {
    private Search() {}

    public static long count(Operand mask) {
        return scan(mask, 0);
    }

    /** Writes their row-major positions to contiguous i64, of which there are {@link #count}. */
    public static void positions(Operand mask, Operand out) {
        if (out.count() > 0) {
            scan(mask, out.address(0));
        }
    }

    /** Only counts if {@code out} is 0. */
    private static long scan(Operand mask, long out) {
        long found = 0;
        try (Workspace space = Workspace.borrow()) {
            long tile = space.floats(TILE + Long.SIZE);
            long[] words = new long[TILE / Long.SIZE];
            for (long index = 0; index < mask.count(); index += TILE) {
                int n = (int) Math.min(TILE, mask.count() - index);
                mask.readInto(Domain.FLOAT, index, n, tile, space);
                Vectors.fill(tile + 4L * n, 0, TILE - n);
                packBits(tile, words);
                for (int word = 0; word < words.length; word++) {
                    if (out == 0) {
                        found += Long.bitCount(words[word]);
                        continue;
                    }
                    for (long bits = words[word]; bits != 0; bits &= bits - 1) {
                        Raw.setLong(
                                out + 8 * found++,
                                0,
                                index + (long) Long.SIZE * word + Long.numberOfTrailingZeros(bits));
                    }
                }
            }
        }
        return found;
    }

    private static void packBits(long tile, long[] words) {
        Arrays.fill(words, 0);
        for (int i = 0; i < TILE; i += LANES) {
            words[i / Long.SIZE] |= Simd.load(tile, i).compare(NE, 0f).toLong() << (i % Long.SIZE);
        }
    }
}
