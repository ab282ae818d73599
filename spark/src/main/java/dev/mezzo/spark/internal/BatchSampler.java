package dev.mezzo.spark.internal;

import java.math.BigInteger;
import java.util.SplittableRandom;
import java.util.stream.LongStream;

/**
 * Which examples each step learns from. It depends on their number and not on the partitions, so a run has the same batches on any
 * cluster.
 *
 * <p>The examples are cut into {@code batchSize} strata of neighbours, and each step takes one example from every stratum. So
 * each partition has its fair share of every batch, within two examples. Each epoch shuffles each stratum anew.
 */
public record BatchSampler(long examples, int batchSize, long seed) {
    public long stepsPerEpoch() {
        return Math.ceilDiv(examples, batchSize);
    }

    /** Returns those indices of a step's batch that are at least {@code from} and less than {@code to}. */
    public long[] batch(long step, long from, long to) {
        long epoch = step / stepsPerEpoch();
        long turn = step % stepsPerEpoch();
        return LongStream.range(0, Math.min(batchSize, examples))
                .filter(stratum ->
                        start(stratum) < to && start(stratum + 1) > from && turn < start(stratum + 1) - start(stratum))
                .map(stratum -> start(stratum)
                        + shuffled(turn, start(stratum + 1) - start(stratum), mixSeeds(seed, epoch, stratum)))
                .filter(index -> index >= from && index < to)
                .toArray();
    }

    private long start(long stratum) {
        long strata = Math.min(batchSize, examples);
        return examples / strata * stratum + examples % strata * stratum / strata;
    }

    /** Steps through a stratum by a stride that has no factor in common with its size, which needs no table. */
    private static long shuffled(long turn, long size, long key) {
        SplittableRandom random = new SplittableRandom(key);
        BigInteger modulus = BigInteger.valueOf(size);
        BigInteger stride;
        do {
            stride = BigInteger.valueOf(random.nextLong(size));
        } while (!stride.gcd(modulus).equals(BigInteger.ONE));
        return stride.multiply(BigInteger.valueOf(turn))
                .add(BigInteger.valueOf(random.nextLong(size)))
                .mod(modulus)
                .longValue();
    }

    public static long mixSeeds(long... parts) {
        return LongStream.of(parts).reduce(0, (key, part) -> new SplittableRandom(key ^ part).nextLong());
    }
}
