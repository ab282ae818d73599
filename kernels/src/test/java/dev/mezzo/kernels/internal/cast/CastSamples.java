package dev.mezzo.kernels.internal.cast;

import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.stream.LongStream;

/** Inputs where casts go wrong: in and around the target's range, on and beside ties, and the special values. */
final class CastSamples {
    private CastSamples() {}

    static long[] of(DType from, DType to, int count) {
        return of(from, to, LongStream.range(0, count).toArray());
    }

    static long[] of(DType from, DType to, long[] seeds) {
        return Arrays.stream(seeds)
                .map(seed -> CastOracle.mask(from, draw(from, to, new SplittableRandom(seed))))
                .toArray();
    }

    private static long draw(DType from, DType to, SplittableRandom random) {
        if (from == DType.BOOL) {
            return random.nextInt(2);
        }
        int nudge = random.nextInt(-1, 2);
        if (!from.isFloating()) {
            long high = random.nextLong() & (-1L << (Long.SIZE - 1 - significantBits(random)));
            return (high >> random.nextInt(Long.SIZE - Byte.SIZE * from.byteSize(), Long.SIZE)) + nudge;
        }
        Ladder ladder = Ladder.of(from);
        long sign = random.nextBoolean() ? ladder.sign() : 0;
        return switch (random.nextInt(8)) {
            case 0 -> random.nextLong();
            case 1 -> sign ^ nudge;
            case 2 -> sign | (ladder.overflow() + nudge);
            default -> {
                long bits = Double.doubleToLongBits(inRangeOf(to, random));
                yield sign | (CastOracle.cast(DType.F64, bits, from, Rounding.TOWARD_ZERO, false) + nudge);
            }
        };
    }

    private static double inRangeOf(DType to, SplittableRandom random) {
        Ladder ladder = Ladder.of(to);
        int least = to.isFloating() ? Math.getExponent(ladder.rung(1)) : 0;
        int most = to.isFloating() ? Math.getExponent(ladder.rung(ladder.largest())) : Byte.SIZE * to.byteSize();
        int kept = Math.min(significantBits(random), 52);
        double significand = 1 + Math.scalb((double) random.nextLong(1L << kept), -kept);
        return Math.scalb(significand, random.nextInt(least - 3, most + 2));
    }

    /** Often one more bit than some format has, which makes a tie. */
    private static int significantBits(SplittableRandom random) {
        int[] ties = {3, 4, 8, 11, 24, 53};
        return random.nextBoolean() ? ties[random.nextInt(ties.length)] + random.nextInt(2) : random.nextInt(63);
    }
}
