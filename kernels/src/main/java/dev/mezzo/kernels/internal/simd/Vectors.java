package dev.mezzo.kernels.internal.simd;

import static dev.mezzo.kernels.internal.simd.Simd.FLOATS;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.load;
import static dev.mezzo.kernels.internal.simd.Simd.loadBits;
import static dev.mezzo.kernels.internal.simd.Simd.splat;
import static dev.mezzo.kernels.internal.simd.Simd.store;
import static jdk.incubator.vector.VectorOperators.GE;
import static jdk.incubator.vector.VectorOperators.GT;
import static jdk.incubator.vector.VectorOperators.LE;
import static jdk.incubator.vector.VectorOperators.LT;
import static jdk.incubator.vector.VectorOperators.NE;

import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;

/** Exact and correctly rounded loops over whole vectors of f32. The result may be one of the inputs. */
public final class Vectors {
    private Vectors() {}

    public static void fill(long out, float value, int n) {
        for (int i = 0; i < n; i += LANES) {
            store(out, i, splat(value));
        }
    }

    public static void copy(long out, long x, int n) {
        for (int i = 0; i < n; i += LANES) {
            store(out, i, load(x, i));
        }
    }

    public static void add(long out, long a, long b, int n) {
        for (int i = 0; i < n; i += LANES) {
            store(out, i, load(a, i).add(load(b, i)));
        }
    }

    /** Adds rows of {@code n} floats, one after another, to sums that have room for pairs of vectors. */
    public static void addRows(long sums, long x, int rows, int n) {
        long step = 4L * n;
        for (int i = 0; i < n; i += 2 * LANES) {
            FloatVector left = load(sums, i);
            FloatVector right = load(sums, i + LANES);
            for (long row = x + 4L * i, end = row + rows * step; row != end; row += step) {
                left = left.add(load(row, 0));
                right = right.add(load(row, LANES));
            }
            store(sums, i, left);
            store(sums, i + LANES, right);
        }
    }

    public static void sub(long out, long a, long b, int n) {
        for (int i = 0; i < n; i += LANES) {
            store(out, i, load(a, i).sub(load(b, i)));
        }
    }

    public static void mul(long out, long a, long b, int n) {
        for (int i = 0; i < n; i += LANES) {
            store(out, i, load(a, i).mul(load(b, i)));
        }
    }

    public static void div(long out, long a, long b, int n) {
        for (int i = 0; i < n; i += LANES) {
            store(out, i, load(a, i).div(load(b, i)));
        }
    }

    /** Writes {@code a * b + c}, rounded once. */
    public static void fma(long out, long a, long b, long c, int n) {
        for (int i = 0; i < n; i += LANES) {
            store(out, i, load(a, i).fma(load(b, i), load(c, i)));
        }
    }

    /** Writes {@code (x + shift) * scale}. A shift of -0 changes no value. */
    public static void shiftScale(long out, long x, float shift, float scale, int n) {
        for (int i = 0; i < n; i += LANES) {
            store(out, i, load(x, i).add(shift).mul(scale));
        }
    }

    public static void scale(long out, long x, float factor, int n) {
        shiftScale(out, x, -0f, factor, n);
    }

    /** Writes {@code x * factor + y}, rounded once. */
    public static void addScaled(long out, long x, float factor, long y, int n) {
        for (int i = 0; i < n; i += LANES) {
            store(out, i, load(x, i).fma(splat(factor), load(y, i)));
        }
    }

    public static void max(long out, long a, long b, int n) {
        for (int i = 0; i < n; i += LANES) {
            store(out, i, load(a, i).max(load(b, i)));
        }
    }

    public static void min(long out, long a, long b, int n) {
        for (int i = 0; i < n; i += LANES) {
            store(out, i, load(a, i).min(load(b, i)));
        }
    }

    public static void abs(long out, long x, int n) {
        for (int i = 0; i < n; i += LANES) {
            store(out, i, load(x, i).abs());
        }
    }

    /** Compares the bits, which is quicker than comparing floats, and turns NaN into the bound. */
    @Inline
    public static FloatVector magnitudeAtMost(IntVector bits, float bound) {
        return bits.and(Integer.MAX_VALUE).min(Float.floatToRawIntBits(bound)).reinterpretAsFloats();
    }

    /** Limits a value to within {@code bound} of zero. NaN becomes one of the limits. */
    @Inline
    public static FloatVector within(FloatVector x, float bound) {
        IntVector bits = x.reinterpretAsInts();
        return bits.and(Integer.MAX_VALUE)
                .min(Float.floatToRawIntBits(bound))
                .or(bits.and(Integer.MIN_VALUE))
                .reinterpretAsFloats();
    }

    /** Writes the largest normal power of two that is not above each magnitude; 1 for zero, infinity and NaN. */
    public static void binade(long out, long x, int n) {
        for (int i = 0; i < n; i += LANES) {
            FloatVector power = loadBits(x, i).and(0x7F800000).max(0x00800000).reinterpretAsFloats();
            store(out, i, power.blend(1f, load(x, i).eq(0f).or(power.eq(Float.POSITIVE_INFINITY))));
        }
    }

    public static void sqrt(long out, long x, int n) {
        for (int i = 0; i < n; i += LANES) {
            store(out, i, load(x, i).sqrt());
        }
    }

    public static void relu(long out, long x, int n) {
        for (int i = 0; i < n; i += LANES) {
            FloatVector value = load(x, i);
            store(out, i, value.blend(0f, value.compare(LE, 0f)));
        }
    }

    public static void reluGradient(long out, long gradient, long y, int n) {
        for (int i = 0; i < n; i += LANES) {
            store(out, i, load(gradient, i).blend(0f, load(y, i).compare(LE, 0f)));
        }
    }

    public static void where(long out, long condition, long a, long b, int n) {
        for (int i = 0; i < n; i += LANES) {
            store(out, i, load(b, i).blend(load(a, i), load(condition, i).compare(NE, 0f)));
        }
    }

    public static void equal(long out, long a, long b, int n) {
        for (int i = 0; i < n; i += LANES) {
            store(out, i, FloatVector.zero(FLOATS).blend(1f, load(a, i).eq(load(b, i))));
        }
    }

    public static void notEqual(long out, long a, long b, int n) {
        for (int i = 0; i < n; i += LANES) {
            store(out, i, FloatVector.zero(FLOATS).blend(1f, load(a, i).compare(NE, load(b, i))));
        }
    }

    public static void greater(long out, long a, long b, int n) {
        for (int i = 0; i < n; i += LANES) {
            store(out, i, FloatVector.zero(FLOATS).blend(1f, load(a, i).compare(GT, load(b, i))));
        }
    }

    public static void atLeast(long out, long a, long b, int n) {
        for (int i = 0; i < n; i += LANES) {
            store(out, i, FloatVector.zero(FLOATS).blend(1f, load(a, i).compare(GE, load(b, i))));
        }
    }

    /** The bounds are numbers. Comparing is quicker than {@code max} and {@code min}, and gives the same unless a bound is NaN or the wrong zero. */
    public static void clamp(long out, long x, long least, long most, int n) {
        float low = Raw.getFloat(least, 0);
        float high = Raw.getFloat(most, 0);
        if (Float.isNaN(low) || Float.isNaN(high) || Float.compare(low, -0f) == 0 || Float.compare(high, 0f) == 0) {
            max(out, x, least, n);
            min(out, out, most, n);
            return;
        }
        for (int i = 0; i < n; i += LANES) {
            FloatVector value = load(x, i);
            FloatVector raised = value.blend(splat(low), value.compare(LE, splat(low)));
            store(out, i, raised.blend(splat(high), raised.compare(GE, splat(high))));
        }
    }

    public static void between(long out, long x, long least, long most, int n) {
        for (int i = 0; i < n; i += LANES) {
            FloatVector value = load(x, i);
            FloatVector above = splat(0f).blend(1f, value.compare(GT, load(least, i)));
            store(out, i, splat(0f).blend(above, value.compare(LT, load(most, i))));
        }
    }

    public static void isFinite(long out, long x, int n) {
        for (int i = 0; i < n; i += LANES) {
            store(out, i, splat(0f).blend(1f, load(x, i).abs().compare(LE, Float.MAX_VALUE)));
        }
    }

    public static void scaledWhere(long out, long condition, long a, long b, int n) {
        for (int i = 0; i < n; i += LANES) {
            store(
                    out,
                    i,
                    load(a, i).mul(load(b, i)).blend(0f, load(condition, i).eq(0f)));
        }
    }

    /** Also looks at the rest of the last vector. */
    public static boolean anyNan(long x, int n) {
        IntVector largest = IntVector.zero(Simd.INTS);
        for (int i = 0; i < n; i += LANES) {
            largest = largest.max(loadBits(x, i).and(Integer.MAX_VALUE));
        }
        return largest.compare(GT, Float.floatToRawIntBits(Float.POSITIVE_INFINITY))
                .anyTrue();
    }
}
