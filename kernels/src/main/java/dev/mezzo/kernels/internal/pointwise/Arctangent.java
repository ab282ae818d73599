package dev.mezzo.kernels.internal.pointwise;

import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.load;
import static dev.mezzo.kernels.internal.simd.Simd.loadBits;
import static dev.mezzo.kernels.internal.simd.Simd.splat;
import static dev.mezzo.kernels.internal.simd.Simd.store;
import static dev.mezzo.kernels.internal.simd.Simd.storeBits;

import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.VectorMask;

/** The angle of a point, over whole vectors of f32. */
final class Arctangent {
    /** Up to this, the arctangent's series converges to f32's precision in 9 terms. */
    private static final float TAN_OF_EIGHTH_PI = 0.41421357f;

    private static final int SIGN = Integer.MIN_VALUE;

    private Arctangent() {}

    /** Finds the angle within the first eighth of a turn, and mirrors it into place. {@code out} is no input. */
    static void angle(long out, long y, long x, int n) {
        inFirstEighth(out, y, x, n);
        for (int i = 0; i < n; i += LANES) {
            FloatVector angle = load(out, i);
            angle = angle.blend(
                    splat((float) (Math.PI / 2)).sub(angle),
                    load(x, i).abs().lt(load(y, i).abs()));
            // The sign of a zero counts too.
            FloatVector unit =
                    loadBits(x, i).and(SIGN).or(Float.floatToRawIntBits(1)).reinterpretAsFloats();
            angle = angle.blend(splat((float) Math.PI).sub(angle), unit.lt(splat(0)));
            storeBits(out, i, angle.reinterpretAsInts().or(loadBits(y, i).and(SIGN)));
        }
    }

    private static void inFirstEighth(long out, long y, long x, int n) {
        for (int i = 0; i < n; i += LANES) {
            IntVector height = loadBits(y, i).and(~SIGN), width = loadBits(x, i).and(~SIGN);
            FloatVector smaller = height.min(width).reinterpretAsFloats(),
                    larger = height.max(width).reinterpretAsFloats();
            // Two zeros, or two infinities, have no quotient.
            FloatVector slope =
                    smaller.div(larger).blend(splat(1), smaller.eq(larger)).blend(splat(0), larger.eq(splat(0)));
            VectorMask<Float> steep = splat(TAN_OF_EIGHTH_PI).lt(slope);
            FloatVector t = slope.blend(slope.sub(splat(1)).div(slope.add(splat(1))), steep);
            FloatVector s = t.mul(t);
            FloatVector series = s.fma(splat(1f / 17), splat(-1f / 15))
                    .fma(s, splat(1f / 13))
                    .fma(s, splat(-1f / 11));
            series = series.fma(s, splat(1f / 9))
                    .fma(s, splat(-1f / 7))
                    .fma(s, splat(1f / 5))
                    .fma(s, splat(-1f / 3));
            FloatVector angle = series.mul(s).fma(t, t);
            store(out, i, angle.blend(angle.add(splat((float) (Math.PI / 4))), steep));
        }
    }
}
