package dev.mezzo.tensor.accuracy;

/** The error function in doubles, good to about 1e-15, by methods that the kernels do not use. */
final class ReferenceErf {
    private static final double STEP = 0.5;
    private static final double SMALL = 0.5;
    private static final double[] WEIGHTS = new double[14];

    static {
        for (int k = 0; k < WEIGHTS.length; k++) {
            WEIGHTS[k] = (k == 0 ? 1 : 2) * StrictMath.exp(-k * k * STEP * STEP);
        }
    }

    private ReferenceErf() {}

    /** Maclaurin's alternating series near zero. */
    static double erf(double x) {
        if (!(Math.abs(x) < SMALL)) {
            return Math.copySign(1 - erfc(Math.abs(x)), x);
        }
        double sum = 0;
        double term = 1;
        for (int k = 0; Math.abs(term) > 1e-18; k++) {
            sum += term / (2 * k + 1);
            term *= -x * x / (k + 1);
        }
        return 2 / Math.sqrt(Math.PI) * sum * x;
    }

    /** The trapezoid rule on (x / pi) e^(-x²) times the integral of e^(-t²) / (t² + x²), corrected for its pole. */
    static double erfc(double x) {
        if (x < SMALL) {
            return 1 - erf(x);
        }
        if (x > 28) {
            return 0;
        }
        double sum = 0;
        for (int k = WEIGHTS.length - 1; k >= 0; k--) {
            sum += WEIGHTS[k] / (k * k * STEP * STEP + x * x);
        }
        double pole = x < Math.PI / STEP ? -2 / StrictMath.expm1(2 * Math.PI * x / STEP) : 0;
        return STEP * x / Math.PI * StrictMath.exp(-x * x) * sum + pole;
    }
}
