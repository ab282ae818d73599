package dev.mezzo.core.internal;

import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;

/** The bit layout of each floating dtype narrower than f64, and correctly rounded scalar casts to it. */
public enum FloatFormat {
    F32(8, 23, true),
    F16(5, 10, true),
    BF16(8, 7, true),
    F8_E4M3(4, 3, false),
    F8_E5M2(5, 2, true);

    private static final int DOUBLE_FRACTION_BITS = 52;
    private static final int NOISE_BITS = 31;

    public final int fractionBits;

    /** The exponent of the smallest normal value. */
    public final int minExponent;

    public final int signBit;
    public final int largestBits;
    public final int nanBits;

    /** Infinity, or NaN in a format that has none. It follows {@link #largestBits} either way. */
    public final int overflowBits;

    FloatFormat(int exponentBits, int fractionBits, boolean hasInfinity) {
        this.fractionBits = fractionBits;
        this.minExponent = 2 - (1 << (exponentBits - 1));
        this.signBit = 1 << (exponentBits + fractionBits);
        this.overflowBits = hasInfinity ? signBit - (1 << fractionBits) : signBit - 1;
        this.largestBits = overflowBits - 1;
        this.nanBits = overflowBits | (1 << (fractionBits - 1));
    }

    public static FloatFormat of(DType dtype) {
        return switch (dtype) {
            case F32 -> F32;
            case F16 -> F16;
            case BF16 -> BF16;
            case F8_E4M3 -> F8_E4M3;
            case F8_E5M2 -> F8_E5M2;
            default -> throw new IllegalArgumentException(dtype + " is not a floating dtype narrower than F64");
        };
    }

    public float largest() {
        return decode(largestBits);
    }

    /** Returns the exact value of the bits; those above the sign are ignored. */
    public float decode(int bits) {
        int magnitude = bits & (signBit - 1);
        float value;
        if (magnitude > largestBits) {
            value = magnitude == overflowBits && overflowBits != nanBits ? Float.POSITIVE_INFINITY : Float.NaN;
        } else {
            int binade = Math.max((magnitude >> fractionBits) - 1, 0);
            int significand = magnitude - (binade << fractionBits);
            value = Math.scalb((float) significand, binade + minExponent - fractionBits);
        }
        return (bits & signBit) == 0 ? value : -value;
    }

    /** Rounds {@code value} once. Stochastic rounding draws the bits of the {@code index}th element. */
    public int encode(double value, Rounding rounding, long index) {
        long bits = Double.doubleToRawLongBits(value);
        int sign = bits < 0 ? signBit : 0;
        if (!Double.isFinite(value)) {
            return sign | (Double.isNaN(value) ? nanBits : rounding.saturates() ? largestBits : overflowBits);
        }
        int exponent = Math.getExponent(value);
        int binade = Math.max(exponent - minExponent, 0);
        int dropped = DOUBLE_FRACTION_BITS - fractionBits + Math.max(minExponent - exponent, 0);
        long significand = (bits & ((1L << DOUBLE_FRACTION_BITS) - 1)) | (1L << DOUBLE_FRACTION_BITS);
        long below = ((long) binade << fractionBits) + (dropped < Long.SIZE ? significand >>> dropped : 0);
        // How far the value lies toward the next one up, as an unsigned fraction of 2^64.
        long beyond = dropped < Long.SIZE
                ? significand << (Long.SIZE - dropped)
                : significand >>> Math.min(dropped - Long.SIZE, Long.SIZE - 1);
        boolean up = switch (rounding.mode()) {
            case NEAREST_EVEN -> beyond < 0 && (beyond != Long.MIN_VALUE || (below & 1) == 1);
            case TOWARD_ZERO -> false;
            case STOCHASTIC ->
                (beyond >>> (Long.SIZE - NOISE_BITS)) + (Noise.roundingBits(rounding, index) >>> 1) >= 1L << NOISE_BITS;
        };
        return sign | (int) Math.min(up ? below + 1 : below, ceiling(rounding));
    }

    /** Rounds {@code value} once, although a double cannot hold every long. */
    public int encode(long value, Rounding rounding, long index) {
        // Rounding to odd keeps a trace of the dropped bits, so the rounding that follows cannot see a false tie.
        long magnitude = Math.abs(value);
        int excess = Math.max(Long.SIZE - 1 - Long.numberOfLeadingZeros(magnitude) - DOUBLE_FRACTION_BITS, 0);
        long odd = (magnitude >>> excess) | (Long.numberOfTrailingZeros(magnitude) < excess ? 1 : 0);
        return encode(Math.scalb((double) (value < 0 ? -odd : odd), excess), rounding, index);
    }

    /** Returns the largest bits that a finite value can round to. */
    public int ceiling(Rounding rounding) {
        return rounding.saturates() || rounding.mode() == Rounding.Mode.TOWARD_ZERO ? largestBits : overflowBits;
    }

    /** Rounds a long to f64, the one cast to that dtype which can be inexact. */
    public static double toDouble(long value, Rounding rounding, long index) {
        long magnitude = Math.abs(value);
        int excess = Long.SIZE - 1 - Long.numberOfLeadingZeros(magnitude) - DOUBLE_FRACTION_BITS;
        if (excess <= 0 || rounding.mode() == Rounding.Mode.NEAREST_EVEN) {
            return (double) value;
        }
        if (rounding.mode() == Rounding.Mode.STOCHASTIC) {
            magnitude += Noise.roundingBits(rounding, index) >>> (Integer.SIZE - excess);
        }
        return Math.copySign(Math.scalb((double) (magnitude >>> excess), excess), (double) value);
    }
}
