package dev.mezzo.nn.internal;

import dev.mezzo.tensor.Generator;

/**
 * The order of one epoch's examples, and their random numbers. Both are functions of the seed and the epoch, so any thread
 * can work out any part, and a shuffle takes no memory however many examples there are.
 */
public final class EpochPlan {
    private static final int ROUNDS = 8;

    /** A Feistel network with narrower halves reaches too few orders. */
    private static final int LEAST_HALF_BITS = 4;

    private final long size;
    private final int halfBits;
    private final long exampleKey;
    private final long[] roundKeys = new long[ROUNDS];

    public EpochPlan(long size, long seed, long epoch) {
        this.size = size;
        this.halfBits = Math.max(Math.ceilDiv(Long.SIZE - Long.numberOfLeadingZeros(size - 1), 2), LEAST_HALF_BITS);
        Generator keys = Generator.seeded(hash(hash(seed) + epoch));
        this.exampleKey = keys.nextLong();
        for (int round = 0; round < ROUNDS; round++) {
            roundKeys[round] = keys.nextLong();
        }
    }

    private static long hash(long value) {
        return Generator.seeded(value).nextLong();
    }

    public Generator generatorOf(long index) {
        return Generator.seeded(hash(exampleKey + index));
    }

    /** Returns the index of the example at a place in the shuffled order. */
    public long shuffled(long place) {
        // Cycle walking: the network permutes a power of four, and is repeated until it lands among the examples.
        long index = place;
        do {
            index = feistel(index);
        } while (index >= size);
        return index;
    }

    private long feistel(long value) {
        long mask = (1L << halfBits) - 1;
        long left = value >>> halfBits;
        long right = value & mask;
        for (long key : roundKeys) {
            long mixed = left ^ (hash(key + right) & mask);
            left = right;
            right = mixed;
        }
        return (left << halfBits) | right;
    }
}
