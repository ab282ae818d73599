package dev.mezzo.kernels.internal.pointwise;

/** The error function in f64, which the JDK lacks. Relative error is under 1e-14. */
final class Erf {
    private static final double INVERSE_SQRT_PI = 0.5641895835477563;

    /** The series serves below this and the continued fraction above. */
    private static final double CROSSOVER = 1.5;

    private Erf() {}

    static double erf(double x) {
        if (!(Math.abs(x) < CROSSOVER)) {
            return Math.copySign(1 - erfc(Math.abs(x)), x);
        }
        // Every term of this series has one sign, so nothing cancels.
        double sum = 1;
        for (int k = 30; k > 0; k--) {
            sum = 1 + sum * 2 * x * x / (2 * k + 1);
        }
        return x * (2 * INVERSE_SQRT_PI * StrictMath.exp(-x * x) * sum);
    }

    static double erfc(double x) {
        if (x < CROSSOVER) {
            return 1 - erf(x);
        }
        double fraction = x;
        for (int k = 120; k > 0; k--) {
            fraction = x + 0.5 * k / fraction;
        }
        return INVERSE_SQRT_PI * StrictMath.exp(-x * x) / fraction;
    }
}
