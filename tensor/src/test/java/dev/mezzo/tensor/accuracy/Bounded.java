package dev.mezzo.tensor.accuracy;

import java.util.function.DoubleUnaryOperator;

/**
 * An f64 value, with the size of the terms that it came from. An evaluation in a narrower type may be off by some
 * roundings of that size, which exceeds the value's own wherever terms cancel.
 */
record Bounded(double value, double size) {
    static final Bounded ZERO = exactly(0);

    static Bounded exactly(double value) {
        return new Bounded(value, 0);
    }

    private static Bounded rounded(double value, double inherited) {
        return new Bounded(value, Math.abs(value) + inherited);
    }

    /** No share of anything is zero, even of infinity. */
    private static double scaled(double factor, double size) {
        return factor == 0 || size == 0 ? 0 : Math.abs(factor) * size;
    }

    boolean isExactlyZero() {
        return value == 0 && size == 0;
    }

    Bounded plus(Bounded other) {
        return rounded(value + other.value, size + other.size);
    }

    Bounded times(Bounded other) {
        return rounded(value * other.value, scaled(value, other.size) + scaled(other.value, size));
    }

    Bounded times(double factor) {
        return times(exactly(factor));
    }

    Bounded through(DoubleUnaryOperator function, DoubleUnaryOperator slope) {
        return rounded(function.applyAsDouble(value), scaled(slope.applyAsDouble(value), size));
    }

    Bounded power(double exponent) {
        return through(x -> StrictMath.pow(x, exponent), x -> exponent * StrictMath.pow(x, exponent - 1));
    }

    /** An exponential that underflows is known only to f32's last place. */
    Bounded exp() {
        Bounded power = through(StrictMath::exp, StrictMath::exp);
        return new Bounded(power.value, power.size + Float.MIN_NORMAL);
    }
}
