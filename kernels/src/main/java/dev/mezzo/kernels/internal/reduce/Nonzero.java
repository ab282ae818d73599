package dev.mezzo.kernels.internal.reduce;

import static dev.mezzo.kernels.internal.parallel.Workspace.TILE;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static jdk.incubator.vector.VectorOperators.NE;

import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Layout;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Simd;
import dev.mezzo.kernels.internal.simd.Vectors;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** Finds the elements of a boolean operand that are true. No other thread may write to it between the two calls. */
public final class Nonzero {
    private Nonzero() {}

    public static long count(Operand mask) {
        return scan(mask, null);
    }

    /**
     * Writes their coordinates in a shape of as many elements, which has a dimension or more, to contiguous i64. That has
     * room for {@link #count} of them.
     */
    public static void coordinates(Operand mask, Shape shape, Operand out) {
        if (out.count() > 0) {
            scan(mask, new Coordinates(shape.toArray(), out.address(0)));
        }
    }

    /** Divides only when a position lies in another row than the one before. */
    private static final class Coordinates {
        private final long[] sizes;
        private final long[] outer;
        private long rowStart;
        private long to;

        Coordinates(long[] sizes, long to) {
            this.sizes = sizes;
            this.outer = new long[sizes.length - 1];
            this.to = to;
        }

        void add(long position) {
            long length = sizes[outer.length];
            if (position - rowStart >= length) {
                long rest = Layout.quotient(position, length);
                rowStart = rest * length;
                for (int dim = outer.length - 1; dim >= 0; dim--) {
                    long above = dim == 0 ? 0 : Layout.quotient(rest, sizes[dim]);
                    outer[dim] = rest - above * sizes[dim];
                    rest = above;
                }
            }
            for (int dim = 0; dim < outer.length; dim++) {
                Raw.setLong(to, dim, outer[dim]);
            }
            Raw.setLong(to, outer.length, position - rowStart);
            to += 8L * sizes.length;
        }
    }

    private static long scan(Operand mask, @Nullable Coordinates out) {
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
                    found += Long.bitCount(words[word]);
                    for (long bits = words[word]; out != null && bits != 0; bits &= bits - 1) {
                        out.add(index + (long) Long.SIZE * word + Long.numberOfTrailingZeros(bits));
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
