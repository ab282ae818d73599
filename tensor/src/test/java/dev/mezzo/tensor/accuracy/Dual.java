package dev.mezzo.tensor.accuracy;

import java.util.List;
import java.util.function.DoubleUnaryOperator;

/** A value and its slope by one input, which arithmetic carries forward. It shares no code with Mezzo's gradients. */
record Dual(Bounded value, Bounded slope) {
    static Dual of(double constant) {
        return new Dual(Bounded.exactly(constant), Bounded.ZERO);
    }

    /** Adds in no particular order, so that any partial sum may be as large as all the terms together. */
    static Dual sum(List<Dual> terms) {
        return new Dual(
                total(terms.stream().map(Dual::value).toList()),
                total(terms.stream().map(Dual::slope).toList()));
    }

    private static Bounded total(List<Bounded> terms) {
        double sum = 0;
        double size = 0;
        for (Bounded term : terms) {
            sum += term.value();
            size += term.size() + Math.abs(term.value());
        }
        return new Bounded(sum, size);
    }

    double get() {
        return value.value();
    }

    private Bounded chained(Bounded derivative) {
        return slope.isExactlyZero() ? slope : slope.times(derivative);
    }

    Dual plus(Dual other) {
        return new Dual(value.plus(other.value), slope.plus(other.slope));
    }

    Dual plus(double constant) {
        return plus(of(constant));
    }

    Dual minus(Dual other) {
        return plus(other.negated());
    }

    Dual negated() {
        return new Dual(new Bounded(-get(), value.size()), new Bounded(-slope.value(), slope.size()));
    }

    Dual abs() {
        return get() == 0 ? of(0) : get() < 0 ? negated() : this;
    }

    Dual times(Dual other) {
        return new Dual(value.times(other.value), chained(other.value).plus(other.chained(value)));
    }

    Dual times(double constant) {
        return times(of(constant));
    }

    Dual over(Dual other) {
        return times(other.power(-1));
    }

    Dual power(double exponent) {
        return new Dual(value.power(exponent), chained(value.power(exponent - 1).times(exponent)));
    }

    Dual exp() {
        return new Dual(value.exp(), chained(value.exp()));
    }

    Dual log() {
        return through(StrictMath::log, x -> 1 / x, x -> -1 / (x * x));
    }

    /** Applies a function, given its first two derivatives. */
    Dual through(DoubleUnaryOperator function, DoubleUnaryOperator first, DoubleUnaryOperator second) {
        return new Dual(value.through(function, first), chained(value.through(first, second)));
    }
}
