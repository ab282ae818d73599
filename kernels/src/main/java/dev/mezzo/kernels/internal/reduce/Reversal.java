package dev.mezzo.kernels.internal.reduce;

import static dev.mezzo.kernels.internal.simd.Simd.INTS;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.VECTOR_BYTES;
import static dev.mezzo.kernels.internal.simd.Simd.loadBits;
import static dev.mezzo.kernels.internal.simd.Simd.storeBits;
import static jdk.incubator.vector.VectorOperators.LSHL;
import static jdk.incubator.vector.VectorOperators.LSHR;

import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.parallel.Workers;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.VectorShuffle;

/** Reverses the last dimension of a contiguous operand. */
public final class Reversal {
    private static final VectorShuffle<Integer> OF_INTS = VectorShuffle.fromOp(INTS, lane -> LANES - 1 - lane);
    private static final VectorShuffle<Integer> OF_LONGS = VectorShuffle.fromOp(INTS, lane -> (LANES - 1 - lane) ^ 1);

    private Reversal() {}

    /** Tells whether each row fills a vector, and is short enough for an int to count its bytes. */
    public static boolean serves(Operand in) {
        long bytes = in.size(-1) * in.stored().byteSize();
        return bytes >= VECTOR_BYTES && bytes < Integer.MAX_VALUE - VECTOR_BYTES;
    }

    public static void ofRows(Operand in, Operand out) {
        long length = in.size(-1);
        int width = in.stored().byteSize();
        Workers.split(in.count() / length, length, (from, to, space) -> {
            for (long row = from; row < to; row++) {
                reverse(
                        in.address(row * length),
                        out.address(row * length),
                        width,
                        (int) length * width - VECTOR_BYTES);
            }
        });
    }

    /** Reverses the ints, and then the narrower elements inside each. The last vector may overlap the one before. */
    private static void reverse(long from, long to, int width, int last) {
        VectorShuffle<Integer> order = width == 8 ? OF_LONGS : OF_INTS;
        int halves = width <= 2 ? 16 : 0;
        int bytes = width == 1 ? 8 : 0;
        for (int i = 0; i < last + VECTOR_BYTES; i += VECTOR_BYTES) {
            int offset = Math.min(i, last);
            IntVector x = loadBits(from + offset, 0).rearrange(order);
            x = x.lanewise(LSHL, halves).or(x.lanewise(LSHR, halves));
            storeBits(
                    to + last - offset,
                    0,
                    x.and(0x00FF00FF).lanewise(LSHL, bytes).or(x.and(0xFF00FF00).lanewise(LSHR, bytes)));
        }
    }
}
