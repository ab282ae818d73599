package dev.mezzo.testing;

import dev.mezzo.core.DType;
import java.util.Arrays;
import java.util.List;
import java.util.Random;

/** The values that generated elements may have: those of a dtype within two bounds, and NaN if there are no bounds. */
record ValueRange(DType dtype, double min, double max) {
    private static final List<FloatInfo> FORMATS = Arrays.stream(DType.values())
            .filter(DType::isFloating)
            .map(FloatInfo::of)
            .toList();
    private static final int ATTEMPTS = 8;

    boolean contains(double value) {
        if (Double.isNaN(value)) {
            return dtype.isFloating() && min == Double.NEGATIVE_INFINITY && max == Double.POSITIVE_INFINITY;
        }
        if (Double.isInfinite(value)) {
            return dtype.isFloating() && dtype != DType.F8_E4M3 && value >= min && value <= max;
        }
        return value >= lowest() && value <= highest() && Double.compare(round(value), value) == 0;
    }

    /** Returns the nearest value of the dtype, which may lie beyond the bounds. */
    double round(double value) {
        if (!Double.isFinite(value)) {
            return value;
        }
        // Adding zero takes the sign off a negative zero.
        return dtype.isFloating() ? FloatInfo.of(dtype).round(value) : Math.rint(value) + 0.0;
    }

    /** Returns the value nearest to zero. If this range does not contain that, it is empty. */
    double simplest() {
        double bound = min > 0 ? min : Math.min(max, 0);
        return round(Math.copySign(Math.ceil(Math.abs(bound) / gap(bound)) * gap(bound), bound));
    }

    private double gap(double value) {
        return dtype.isFloating() ? FloatInfo.of(dtype).ulp(value) : 1;
    }

    private double lowest() {
        return Math.max(
                min, dtype.isFloating() ? -largest() : dtype == DType.U8 || dtype == DType.BOOL ? 0 : -largest() - 1);
    }

    private double highest() {
        return Math.min(max, largest());
    }

    private double largest() {
        return switch (dtype) {
            case BOOL -> 1;
            case U8 -> 255;
            // The largest long is no double. The one above it is, and casts to it.
            case I8, I16, I32, I64 -> Math.scalb(1.0, 8 * dtype.byteSize() - 1) - 1;
            default -> FloatInfo.of(dtype).largest();
        };
    }

    /** Draws a value that is unusual with the given probability. */
    double draw(Random random, double unusual) {
        boolean special = random.nextDouble() < unusual;
        for (int attempt = 0; attempt < 2 * ATTEMPTS; attempt++) {
            double value = round(special && attempt < ATTEMPTS ? special(random) : ordinary(random));
            if (contains(value)) {
                return value;
            }
        }
        return simplest();
    }

    /** Is uniform between bounds that were chosen, and else near zero. */
    private double ordinary(Random random) {
        double reach = dtype.isFloating() ? 4 : 100;
        double from = Math.max(lowest(), min > -Double.MAX_VALUE ? min : simplest() - reach);
        double to = Math.min(highest(), max < Double.MAX_VALUE ? max : simplest() + reach);
        double share = random.nextDouble();
        return from * (1 - share) + to * share;
    }

    private double special(Random random) {
        double sign = random.nextBoolean() ? 1 : -1;
        // The edges of other formats count too, since a cast or autocast takes a value there.
        FloatInfo format = dtype.isFloating() && random.nextBoolean()
                ? FloatInfo.of(dtype)
                : FORMATS.get(random.nextInt(FORMATS.size()));
        double smallest = format.ulp(0);
        double smallestNormal = Math.scalb(1.0, format.minExponent());
        return switch (random.nextInt(12)) {
            case 0 -> sign * random.nextInt(2);
            case 1 -> sign > 0 ? highest() : lowest();
            case 2 -> sign * Double.POSITIVE_INFINITY;
            case 3 -> Double.NaN;
            case 4 -> sign * (random.nextBoolean() ? smallest : random.nextDouble() * smallestNormal);
            case 5 -> near(sign * smallestNormal, random);
            case 6 -> near(sign * (format.largest() + random.nextInt(2) * format.ulp(format.largest()) / 2), random);
            case 7 -> sign * (random.nextInt(8) + 0.5);
            case 8 -> sign * anyMagnitude(format, random);
            default -> {
                FloatInfo coarse = FORMATS.get(1 + random.nextInt(FORMATS.size() - 1));
                double value =
                        coarse.round(random.nextBoolean() ? ordinary(random) : sign * anyMagnitude(coarse, random));
                yield near(value + Math.copySign(coarse.ulp(value) / 2, value), random);
            }
        };
    }

    private static double anyMagnitude(FloatInfo format, Random random) {
        int exponent =
                random.nextInt(format.minExponent() - format.fractionBits(), Math.getExponent(format.largest()) + 1);
        return Math.scalb(1 + random.nextDouble(), exponent);
    }

    /** Returns the value or a neighbour. Rounding twice goes wrong just beside a tie. */
    private double near(double value, Random random) {
        return value + random.nextInt(-1, 2) * gap(value);
    }
}
