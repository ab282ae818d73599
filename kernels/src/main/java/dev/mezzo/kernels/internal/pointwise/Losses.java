package dev.mezzo.kernels.internal.pointwise;

import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.load;
import static dev.mezzo.kernels.internal.simd.Simd.store;
import static jdk.incubator.vector.VectorOperators.GT;
import static jdk.incubator.vector.VectorOperators.LT;

import dev.mezzo.kernels.internal.simd.Inline;
import dev.mezzo.kernels.internal.simd.Vectors;
import jdk.incubator.vector.FloatVector;

/** The losses of single elements: in f64, and over whole vectors of f32. */
final class Losses {
    private Losses() {}

    static double huber(double x, double target, double delta) {
        double distance = Math.abs(x - target);
        double capped = Math.min(distance, delta);
        return (distance - capped * 0.5) * capped;
    }

    static void huber(long out, long x, long targets, long delta, int n) {
        for (int i = 0; i < n; i += LANES) {
            FloatVector distance = load(x, i).sub(load(targets, i)).abs();
            FloatVector capped = distance.blend(load(delta, i), distance.compare(GT, load(delta, i)));
            store(out, i, distance.sub(capped.mul(0.5f)).mul(capped));
        }
    }

    /** The true and the false share are added last, so that nothing cancels at a large logit. */
    static double binaryEntropy(double logit, double ofTrue, double ofFalse) {
        double rest = StrictMath.log1p(StrictMath.exp(-Math.abs(logit)));
        return share(ofTrue, Math.max(-logit, 0) + rest) + share(ofFalse, Math.max(logit, 0) + rest);
    }

    /** No share of an infinite loss is zero. */
    private static double share(double factor, double loss) {
        return factor == 0 && loss == Double.POSITIVE_INFINITY ? 0 : factor * loss;
    }

    static void binaryEntropy(long out, long logits, long ofTrue, long ofFalse, long spare, int n) {
        Vectors.abs(out, logits, n);
        Vectors.scale(out, out, -1, n);
        Exponential.belowPeak(out, out, 0, n);
        Functions.log1p(out, out, spare, n);
        for (int i = 0; i < n; i += LANES) {
            FloatVector x = load(logits, i);
            FloatVector rest = load(out, i);
            FloatVector whenTrue = rest.blend(rest.sub(x), x.compare(LT, 0f));
            FloatVector whenFalse = rest.blend(rest.add(x), x.compare(GT, 0f));
            store(out, i, share(load(ofTrue, i), whenTrue).add(share(load(ofFalse, i), whenFalse)));
        }
    }

    @Inline
    private static FloatVector share(FloatVector factor, FloatVector loss) {
        return factor.mul(loss).blend(0f, factor.eq(0f).and(loss.eq(Float.POSITIVE_INFINITY)));
    }

    static void binaryEntropySlope(long out, long logits, long ofTrue, long ofFalse, long spare, int n) {
        Vectors.scale(out, logits, -1, n);
        Functions.sigmoid(spare, out, n);
        Vectors.mul(spare, spare, ofTrue, n);
        Functions.sigmoid(out, logits, n);
        Vectors.mul(out, out, ofFalse, n);
        Vectors.sub(out, out, spare, n);
    }
}
