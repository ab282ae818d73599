package dev.mezzo.kernels.internal.pointwise;

import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.load;
import static dev.mezzo.kernels.internal.simd.Simd.loadBits;
import static dev.mezzo.kernels.internal.simd.Simd.splat;
import static dev.mezzo.kernels.internal.simd.Simd.store;
import static jdk.incubator.vector.VectorOperators.GT;
import static jdk.incubator.vector.VectorOperators.LE;
import static jdk.incubator.vector.VectorOperators.LT;

import dev.mezzo.kernels.internal.simd.Vectors;
import jdk.incubator.vector.FloatVector;

/** Activations and their gradients over whole vectors of f32. Neither {@code out} nor {@code spare} is an input. */
final class ActivationLoops {
    static final double INVERSE_SQRT_2PI = 0.3989422804014327;

    /** The tanh form of GELU is x times the sigmoid of {@code x * (GATE_LINEAR + GATE_CUBIC * x * x)}. */
    static final double GATE_LINEAR = 4 * INVERSE_SQRT_2PI;

    static final double GATE_CUBIC = GATE_LINEAR * 0.044715;

    /** Beyond this, the tails of the normal distribution are zero in f32. */
    private static final float FAR = 15f;

    /** PyTorch's threshold. Above it softplus is x to within f32's precision. */
    static final float SOFTPLUS_IS_LINEAR = 20;

    private ActivationLoops() {}

    static void leaky(long out, long in, long values, long slope, int n) {
        for (int i = 0; i < n; i += LANES) {
            FloatVector value = load(values, i);
            store(out, i, value.mul(load(slope, i)).blend(value, load(in, i).compare(GT, 0f)));
        }
    }

    static void elu(long out, long in, long alpha, long spare, int n) {
        Functions.expm1(out, in, spare, n);
        Vectors.mul(out, out, alpha, n);
        passAbove(out, in, 0, in, n);
    }

    static void eluGradient(long out, long gradient, long in, long alpha, int n) {
        Exponential.exp(out, in, n);
        Vectors.mul(out, out, alpha, n);
        Vectors.mul(out, out, gradient, n);
        passAbove(out, in, 0, gradient, n);
    }

    static void softplus(long out, long in, long spare, int n) {
        Exponential.exp(out, in, n);
        Functions.log1p(out, out, spare, n);
        passAbove(out, in, SOFTPLUS_IS_LINEAR, in, n);
    }

    static void softplusGradient(long out, long gradient, long in, int n) {
        Functions.sigmoid(out, in, n);
        Vectors.mul(out, out, gradient, n);
        passAbove(out, in, SOFTPLUS_IS_LINEAR, gradient, n);
    }

    /** Replaces the results by the given values where the input is above a threshold. */
    private static void passAbove(long out, long in, float threshold, long values, int n) {
        for (int i = 0; i < n; i += LANES) {
            store(out, i, load(out, i).blend(load(values, i), load(in, i).compare(GT, threshold)));
        }
    }

    static void gelu(long out, long in, long spare, int n) {
        normalTail(out, spare, in, n);
        for (int i = 0; i < n; i += LANES) {
            FloatVector x = load(in, i);
            // Infinity would make the zero tail NaN.
            FloatVector bounded = Vectors.within(x, FAR);
            FloatVector tail = bounded.mul(load(out, i)).mul(load(spare, i));
            store(out, i, x.sub(tail).blend(tail, x.compare(LE, 0f)));
        }
    }

    static void geluGradient(long out, long gradient, long in, long spare, int n) {
        normalTail(out, spare, in, n);
        for (int i = 0; i < n; i += LANES) {
            FloatVector x = load(in, i);
            FloatVector lower = x.abs()
                    .blend(FAR, x.abs().compare(GT, FAR))
                    .fma(splat((float) -INVERSE_SQRT_2PI), load(out, i))
                    .mul(load(spare, i));
            store(out, i, lower.blend(splat(1f).sub(lower), x.compare(GT, 0f)).mul(load(gradient, i)));
        }
    }

    /** Writes two factors of P(X > |x|): a smooth one, and e^(-x²/2). Unlike 1 + erf, their product does not cancel. */
    private static void normalTail(long smooth, long bell, long in, int n) {
        // Short loops, and even and odd powers apart: the CPU cannot overlap many long chains of dependent results.
        for (int i = 0; i < n; i += LANES) {
            FloatVector x = Vectors.magnitudeAtMost(loadBits(in, i), FAR);
            store(smooth, i, splat(1f).div(x.fma(0.25f, 1f)));
            store(bell, i, Exponential.bell(x));
        }
        for (int i = 0; i < n; i += LANES) {
            FloatVector t = load(smooth, i);
            FloatVector s = t.mul(t);
            FloatVector odd = s.fma(0.016891958f, 0.055873588f).fma(s, splat(0.017727874f));
            FloatVector even = s.fma(-0.06453471f, 0.022618921f).fma(s, splat(0.083855f));
            odd = odd.fma(s, splat(0.07301146f)).fma(s, splat(0.09952142f));
            even = even.fma(s, splat(0.09528816f)).fma(s, splat(0.09974633f));
            store(smooth, i, odd.fma(t, even).mul(t));
        }
    }

    static void geluTanh(long out, long in, long spare, int n) {
        cubic(spare, in, (float) GATE_CUBIC, n);
        Functions.sigmoid(out, spare, n);
        gate(out, in, n);
    }

    static void geluTanhGradient(long out, long gradient, long in, long spare, int n) {
        cubic(spare, in, (float) GATE_CUBIC, n);
        Functions.sigmoid(out, spare, n);
        cubic(spare, in, (float) (3 * GATE_CUBIC), n);
        gateGradient(out, gradient, spare, n);
    }

    static void silu(long out, long in, int n) {
        Functions.sigmoid(out, in, n);
        gate(out, in, n);
    }

    static void siluGradient(long out, long gradient, long in, int n) {
        Functions.sigmoid(out, in, n);
        gateGradient(out, gradient, in, n);
    }

    /** Writes the gradient of sigmoid(k x) times k, which for a k of 2 is that of tanh. Unlike y (1 - y), it does not cancel. */
    static void sigmoidGradient(long out, long gradient, long in, float k, int n) {
        for (int i = 0; i < n; i += LANES) {
            store(out, i, Exponential.ofNonPositive(load(in, i).abs().mul(-k)));
        }
        for (int i = 0; i < n; i += LANES) {
            FloatVector e = load(out, i);
            FloatVector sum = e.add(1f);
            store(out, i, e.mul(k * k).div(sum.mul(sum)).mul(load(gradient, i)));
        }
    }

    /** Multiplies each gate by its input. A gate that is shut gives zero, even for minus infinity. */
    private static void gate(long gates, long in, int n) {
        for (int i = 0; i < n; i += LANES) {
            FloatVector x = load(in, i);
            store(gates, i, load(gates, i).mul(x.blend(-1f, x.eq(Float.NEGATIVE_INFINITY))));
        }
    }

    private static void cubic(long out, long in, float coefficient, int n) {
        for (int i = 0; i < n; i += LANES) {
            FloatVector x = load(in, i);
            x = x.blend(FAR, x.compare(GT, FAR)).blend(-FAR, x.compare(LT, -FAR));
            store(out, i, x.mul(x).fma(coefficient, (float) GATE_LINEAR).mul(x));
        }
    }

    /** Turns the gate s = sigmoid(g(x)) into the gradient of x s, given {@code slope} = x g'(x). */
    private static void gateGradient(long gate, long gradient, long slope, int n) {
        for (int i = 0; i < n; i += LANES) {
            FloatVector s = load(gate, i);
            store(
                    gate,
                    i,
                    splat(1f)
                            .sub(s)
                            .mul(s)
                            .fma(Vectors.within(load(slope, i), Float.MAX_VALUE), s)
                            .mul(load(gradient, i)));
        }
    }
}
