package dev.mezzo.kernels.internal.reduce;

import static dev.mezzo.kernels.internal.simd.Simd.FLOATS;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.load;

import dev.mezzo.kernels.internal.cast.HalfCodec;
import dev.mezzo.kernels.internal.simd.Inline;
import dev.mezzo.kernels.internal.simd.PerConstant;
import dev.mezzo.kernels.internal.simd.Raw;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.VectorShuffle;

/** Sums exactly {@code n} contiguous terms in f32, in an order that is the same at every vector width. */
public final class Sums {
    /** Sums run in 16 logical lanes, however many vectors that takes, and add two terms to each per step. */
    private static final int STEP = 32;

    private static final int BLOCK = 2048;

    private static final VectorShuffle<Float> SWAP_8 = swapping(8);
    private static final VectorShuffle<Float> SWAP_4 = swapping(4);
    private static final VectorShuffle<Float> SWAP_2 = swapping(2);
    private static final VectorShuffle<Float> SWAP_1 = swapping(1);

    private enum Term {
        F32,
        BF16,
        SQUARED_DEVIATION,
        PRODUCT
    }

    private Sums() {}

    private static VectorShuffle<Float> swapping(int distance) {
        return VectorShuffle.fromOp(FLOATS, lane -> (lane ^ distance) % LANES);
    }

    public static float of(long x, int n) {
        return sum(Term.F32, x, 0, 0, n);
    }

    /** Gives the bits of {@link #of} on the widened values. */
    static float ofBf16(long x, int n) {
        return sum(Term.BF16, x, 0, 0, n);
    }

    public static float ofSquaredDeviations(long x, float centre, int n) {
        return sum(Term.SQUARED_DEVIATION, x, 0, centre, n);
    }

    public static float ofProducts(long x, long y, int n) {
        return sum(Term.PRODUCT, x, y, 0, n);
    }

    private static float sum(Term term, long x, long y, float centre, int n) {
        int whole = n & -STEP;
        long width = term == Term.BF16 ? 2 : 4;
        double total = 0;
        for (int done = 0; done < whole; done += BLOCK) {
            total += sumOfSteps(term, x + width * done, y + 4L * done, centre, Math.min(BLOCK, whole - done));
        }
        for (int i = whole; i < n; i++) {
            total += switch (term) {
                case F32 -> Raw.getFloat(x, i);
                case BF16 -> Float.intBitsToFloat(Raw.getShort(x, i) << 16);
                case SQUARED_DEVIATION -> (Raw.getFloat(x, i) - centre) * (Raw.getFloat(x, i) - centre);
                case PRODUCT -> Raw.getFloat(x, i) * Raw.getFloat(y, i);
            };
        }
        return (float) total;
    }

    @PerConstant
    private static float sumOfSteps(Term term, long x, long y, float centre, int n) {
        FloatVector from0 = FloatVector.zero(FLOATS);
        FloatVector from4 = from0;
        FloatVector from8 = from0;
        FloatVector from12 = from0;
        for (int i = 0; i < n; i += STEP) {
            from0 = from0.add(terms(term, x, y, centre, i, 0).add(terms(term, x, y, centre, i, 16)));
            if (LANES <= 8) {
                from8 = from8.add(terms(term, x, y, centre, i, 8).add(terms(term, x, y, centre, i, 24)));
            }
            if (LANES == 4) {
                from4 = from4.add(terms(term, x, y, centre, i, 4).add(terms(term, x, y, centre, i, 20)));
                from12 = from12.add(terms(term, x, y, centre, i, 12).add(terms(term, x, y, centre, i, 28)));
            }
        }
        // Folds the logical lanes in halves: 8 apart, then 4, 2 and 1.
        FloatVector sum = from0.add(LANES <= 8 ? from8 : from0.rearrange(SWAP_8));
        sum = sum.add(LANES == 4 ? from4.add(from12) : sum.rearrange(SWAP_4));
        sum = sum.add(sum.rearrange(SWAP_2));
        return sum.add(sum.rearrange(SWAP_1)).lane(0);
    }

    /** Returns the terms from {@code step + lane} on. The lane goes into the address, which C2 works out just once. */
    @Inline
    private static FloatVector terms(Term term, long x, long y, float centre, int step, int lane) {
        if (term == Term.BF16) {
            return HalfCodec.loadBf16(x + 2L * lane, step);
        }
        FloatVector values = load(x + 4L * lane, step);
        if (term == Term.SQUARED_DEVIATION) {
            FloatVector deviations = values.sub(centre);
            return deviations.mul(deviations);
        }
        return term == Term.PRODUCT ? values.mul(load(y + 4L * lane, step)) : values;
    }
}
