package dev.mezzo.core.internal;

import dev.mezzo.core.Rounding;

/** Counter-based random bits: pure functions of a seed and an index, so that threads and vectors may draw in any order. */
public final class Noise {
    /** The multipliers of MurmurHash3's 32-bit finaliser, which vector code can apply lane by lane. */
    public static final int FIRST_MULTIPLIER = 0x85EBCA6B;

    public static final int SECOND_MULTIPLIER = 0xC2B2AE35;

    /** An odd constant that spreads consecutive indices over all 32 bits. */
    public static final int SPREAD = 0x9E3779B9;

    /** SplitMix64's step, and its two multipliers. */
    public static final long GAMMA = 0x9E3779B97F4A7C15L;

    public static final long FIRST_MIXER = 0xBF58476D1CE4E5B9L;
    public static final long SECOND_MIXER = 0x94D049BB133111EBL;

    private Noise() {}

    /** Returns the {@code index}th number of the SplitMix64 sequence that starts from {@code seed}. */
    public static long bits(long seed, long index) {
        long z = seed + (index + 1) * GAMMA;
        z = (z ^ (z >>> 30)) * FIRST_MIXER;
        z = (z ^ (z >>> 27)) * SECOND_MIXER;
        return z ^ (z >>> 31);
    }

    /** Returns the key that 2^32 consecutive elements share under stochastic rounding. */
    public static long roundingKey(Rounding rounding, long index) {
        return bits(rounding.seed(), (rounding.firstIndex() + index) >>> 32);
    }

    /** Returns the bits that decide the stochastic rounding of the {@code index}th element. */
    public static int roundingBits(Rounding rounding, long index) {
        long key = roundingKey(rounding, index);
        int z = (int) (rounding.firstIndex() + index) * SPREAD + (int) key;
        z = ((z ^ (z >>> 16)) * FIRST_MULTIPLIER) ^ (int) (key >>> 32);
        z = (z ^ (z >>> 13)) * SECOND_MULTIPLIER;
        return z ^ (z >>> 16);
    }
}
