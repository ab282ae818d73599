package dev.mezzo.kernels.internal.pointwise;

import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.WIDE_LANES;
import static dev.mezzo.kernels.internal.simd.Simd.load;
import static dev.mezzo.kernels.internal.simd.Simd.loadDoubles;
import static dev.mezzo.kernels.internal.simd.Simd.loadLongs;
import static dev.mezzo.kernels.internal.simd.Simd.splat;
import static dev.mezzo.kernels.internal.simd.Simd.store;
import static dev.mezzo.kernels.internal.simd.Simd.storeDoubles;
import static dev.mezzo.kernels.internal.simd.Simd.wide;
import static jdk.incubator.vector.VectorOperators.GT;
import static jdk.incubator.vector.VectorOperators.LSHL;
import static jdk.incubator.vector.VectorOperators.LT;
import static jdk.incubator.vector.VectorOperators.NE;

import dev.mezzo.kernels.internal.cast.WideCodec;
import dev.mezzo.kernels.internal.simd.Raw;
import jdk.incubator.vector.DoubleVector;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.LongVector;
import jdk.incubator.vector.VectorMask;

/**
 * Powers of f32 values and their gradients, worked out in f64 over whole vectors. Some unusual arguments give NaN, for
 * the caller to work out again. Each needs four spare tiles of f64.
 */
final class Powers {
    /** Up to this, multiplying is quicker than a logarithm and an exponential. */
    private static final int MOST_FACTORS = 16;

    private final long base;
    private final long exponent;
    private final long result;
    private final long other;
    private final int n;

    Powers(long bases, long exponents, long spare, int n) {
        long bytes = (8L * n + 64) & -64;
        this.base = spare;
        this.exponent = spare + bytes;
        this.result = spare + 2 * bytes;
        this.other = spare + 3 * bytes;
        this.n = n;
        WideCodec.floatsToDoubles(bases, base, n);
        WideCodec.floatsToDoubles(exponents, exponent, n);
    }

    /** The exponent is {@code uniform} if it is one number. */
    static void power(long out, long bases, long exponents, boolean uniform, long spare, int n) {
        float first = uniform ? Raw.getFloat(exponents, 0) : Float.NaN;
        if (first == 0.5f || first == -1) {
            rootOrInverse(out, bases, first > 0, n);
        } else if (first == 3) {
            cube(out, bases, n);
        } else {
            Powers powers = new Powers(bases, exponents, spare, n);
            powers.raise(powers.exponent, uniform);
            WideCodec.doublesToFloats(powers.result, out, n);
        }
    }

    /** The square's rounding error is carried along, so the cube is rounded about once. */
    private static void cube(long out, long in, int n) {
        for (int i = 0; i < n; i += LANES) {
            FloatVector x = load(in, i);
            FloatVector square = x.mul(x);
            FloatVector cube = square.fma(x, x.fma(x, square.neg()).mul(x));
            // Near the ends of the range, the correction itself would vanish or overflow.
            FloatVector magnitude = x.abs();
            VectorMask<Float> extreme = magnitude.compare(LT, 0x1p-33f).or(magnitude.compare(GT, 0x1p43f));
            store(out, i, cube.blend(Float.NaN, extreme).blend(x, x.eq(0f)));
        }
    }

    /** These two are correctly rounded in f32 itself. As a power, the root of -0 is 0. */
    private static void rootOrInverse(long out, long x, boolean root, int n) {
        for (int i = 0; i < n && root; i += LANES) {
            store(out, i, load(x, i).add(0f).sqrt());
        }
        for (int i = 0; i < n && !root; i += LANES) {
            store(out, i, splat(1f).div(load(x, i)));
        }
    }

    static void baseGradient(long out, long gradient, long bases, long exponents, boolean uniform, long spare, int n) {
        float first = uniform ? Raw.getFloat(exponents, 0) : Float.NaN;
        if (first == 0.5f || first == -1 || first == 3) {
            commonGradient(out, gradient, bases, first, n);
        } else {
            new Powers(bases, exponents, spare, n).baseGradient(out, gradient, uniform);
        }
    }

    /** The gradient comes first and then grows or shrinks steadily, so no step overflows unless the result does. */
    private static void commonGradient(long out, long gradient, long x, float exponent, int n) {
        for (int i = 0; i < n && exponent == 3; i += LANES) {
            store(out, i, load(gradient, i).mul(load(x, i)).mul(load(x, i)).mul(3f));
        }
        for (int i = 0; i < n && exponent == 0.5f; i += LANES) {
            store(out, i, load(gradient, i).div(load(x, i).add(0f).sqrt().mul(2f)));
        }
        for (int i = 0; i < n && exponent == -1; i += LANES) {
            store(out, i, load(gradient, i).div(load(x, i)).div(load(x, i)).neg());
        }
    }

    private void baseGradient(long out, long gradient, boolean uniform) {
        for (int i = 0; i < n; i += WIDE_LANES) {
            storeDoubles(other, i, loadDoubles(exponent, i).sub(1));
        }
        raise(other, uniform);
        finish(out, gradient, exponent, exponent);
    }

    void exponentGradient(long out, long gradient) {
        raise(exponent, false);
        Elementary.log(exponent, base, n);
        finish(out, gradient, exponent, base);
    }

    /** Multiplies the powers by a factor and the gradient. Where {@code special} is zero, other rules hold. */
    private void finish(long out, long gradient, long factor, long special) {
        WideCodec.floatsToDoubles(gradient, other, n);
        for (int i = 0; i < n; i += WIDE_LANES) {
            DoubleVector product =
                    loadDoubles(factor, i).mul(loadDoubles(result, i)).mul(loadDoubles(other, i));
            storeDoubles(
                    result, i, product.blend(Double.NaN, loadDoubles(special, i).eq(0)));
        }
        WideCodec.doublesToFloats(result, out, n);
    }

    private void raise(long exponents, boolean uniform) {
        double first = Raw.getDouble(exponents, 0);
        if (uniform && first != 0 && first == Math.rint(first) && Math.abs(first) <= MOST_FACTORS) {
            multiply(result, base, (int) first, n);
            return;
        } else if (uniform && first == -0.5) {
            inverseRoot(result, base, n);
            return;
        }
        Doubles.apply(Basic.ABS, result, base, base, base, n);
        Elementary.log(result, result, n);
        Doubles.apply(Basic.MUL, result, result, exponents, exponents, n);
        Elementary.exp(result, result, n);
        sign(result, base, exponents, n);
    }

    private static void multiply(long out, long x, int power, int n) {
        long product = x;
        for (int bit = Integer.highestOneBit(Math.abs(power)) >> 1; bit > 0; bit >>= 1) {
            Doubles.apply(Basic.MUL, out, product, product, x, n);
            product = out;
            if ((Math.abs(power) & bit) != 0) {
                Doubles.apply(Basic.MUL, out, out, x, x, n);
            }
        }
        if (power < 0) {
            invert(out, product, n);
        } else if (product != out) {
            Raw.copy(product, out, 8L * n);
        }
    }

    private static void inverseRoot(long out, long x, int n) {
        for (int i = 0; i < n; i += WIDE_LANES) {
            storeDoubles(out, i, wide(1).div(loadDoubles(x, i).add(0).sqrt()));
        }
    }

    private static void invert(long out, long x, int n) {
        for (int i = 0; i < n; i += WIDE_LANES) {
            storeDoubles(out, i, wide(1).div(loadDoubles(x, i)));
        }
    }

    /** A negative base needs a whole exponent, and an odd one keeps its sign. */
    private static void sign(long powers, long bases, long exponents, int n) {
        for (int i = 0; i < n; i += WIDE_LANES) {
            DoubleVector y = loadDoubles(exponents, i);
            DoubleVector rounded = y.add(Elementary.ROUNDER);
            LongVector bits = loadLongs(bases, i);
            LongVector odd = rounded.reinterpretAsLongs().lanewise(LSHL, 63);
            DoubleVector signed = loadLongs(powers, i).or(bits.and(odd)).reinterpretAsDoubles();
            DoubleVector unit =
                    bits.and(Long.MIN_VALUE).or(Double.doubleToRawLongBits(1)).reinterpretAsDoubles();
            VectorMask<Double> unusual =
                    rounded.sub(Elementary.ROUNDER).compare(NE, y).or(y.abs().compare(GT, 0x1p50));
            storeDoubles(powers, i, signed.blend(Double.NaN, unusual.and(unit.compare(LT, 0))));
        }
    }
}
