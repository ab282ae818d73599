package dev.mezzo.kernels.internal.pointwise;

import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.load;
import static dev.mezzo.kernels.internal.simd.Simd.splat;
import static dev.mezzo.kernels.internal.simd.Simd.store;
import static jdk.incubator.vector.VectorOperators.GT;
import static jdk.incubator.vector.VectorOperators.LT;

import dev.mezzo.kernels.internal.simd.Inline;
import jdk.incubator.vector.FloatVector;

/** The functions whose graphs are steps, over whole vectors of f32. */
final class StepFunctions {
    /** From here on every float is whole, so adding this to a smaller magnitude rounds it. */
    private static final float WHOLE = 0x1p23f;

    private static final int SIGN = Integer.MIN_VALUE;

    private StepFunctions() {}

    static void sign(long out, long in, int n) {
        for (int i = 0; i < n; i += LANES) {
            FloatVector x = load(in, i);
            store(out, i, splat(0f).blend(1f, x.compare(GT, 0f)).blend(-1f, x.compare(LT, 0f)));
        }
    }

    static void round(long out, long in, int n) {
        for (int i = 0; i < n; i += LANES) {
            store(out, i, nearest(load(in, i)));
        }
    }

    /** Rounds down if {@code direction} is 1, and up if it is -1. */
    static void floor(long out, long in, float direction, int n) {
        for (int i = 0; i < n; i += LANES) {
            FloatVector x = load(in, i).mul(direction);
            FloatVector nearest = nearest(x);
            store(out, i, nearest.blend(nearest.sub(1f), nearest.compare(GT, x)).mul(direction));
        }
    }

    @Inline
    private static FloatVector nearest(FloatVector x) {
        FloatVector magnitude = x.abs();
        FloatVector whole = magnitude.blend(magnitude.add(WHOLE).sub(WHOLE), magnitude.compare(LT, WHOLE));
        return whole.reinterpretAsInts().or(x.reinterpretAsInts().and(SIGN)).reinterpretAsFloats();
    }
}
