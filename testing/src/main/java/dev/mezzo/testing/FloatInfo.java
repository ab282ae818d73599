package dev.mezzo.testing;

import dev.mezzo.core.DType;

/** The values of a floating dtype, as {@code torch.finfo} has them, in plain arithmetic on doubles. */
record FloatInfo(int fractionBits, int minExponent, double largest) {
    static FloatInfo of(DType dtype) {
        return switch (dtype) {
            case F64 -> new FloatInfo(52, -1022, Double.MAX_VALUE);
            case F32 -> new FloatInfo(23, -126, Float.MAX_VALUE);
            case F16 -> new FloatInfo(10, -14, 65504);
            case BF16 -> new FloatInfo(7, -126, 0x1.fep127);
            case F8_E4M3 -> new FloatInfo(3, -6, 448);
            case F8_E5M2 -> new FloatInfo(2, -14, 57344);
            default -> throw new IllegalArgumentException(dtype + " is not a floating dtype");
        };
    }

    /** Returns the gap between the values of this format around a finite number. */
    double ulp(double value) {
        return Math.scalb(1.0, Math.max(Math.getExponent(value), minExponent) - fractionBits);
    }

    /** Rounds a finite number to nearest even. The result may exceed {@link #largest}. */
    double round(double value) {
        return Math.rint(value / ulp(value)) * ulp(value);
    }
}
