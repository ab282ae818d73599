package dev.mezzo.amp;

/**
 * How a {@link GradScaler}'s scale moves: it halves on overflow and doubles after a run of clean steps, within bounds.
 * Immutable.
 */
public final class LossScale {
    /** Starts at 65536, stays within 1 and 2^24, and doubles after 2000 clean steps. */
    public static final LossScale DYNAMIC = dynamic(65536, 1, 1 << 24, 2000);

    final double initial;
    final double min;
    final double max;
    final int growthInterval;

    private LossScale(double initial, double min, double max, int growthInterval) {
        this.initial = initial;
        this.min = min;
        this.max = max;
        this.growthInterval = growthInterval;
    }

    /**
     * Returns a scale that starts at {@code initial}, stays within {@code min} and {@code max}, and doubles after
     * {@code growthInterval} clean steps in a row. The scales lie between 2^-126 and 2^126.
     */
    public static LossScale dynamic(double initial, double min, double max, int growthInterval) {
        if (!(Float.MIN_NORMAL <= min && min <= initial && initial <= max && max <= 1 / Float.MIN_NORMAL)) {
            throw new IllegalArgumentException(
                    "LossScale: got min %s, initial %s and max %s; they must be in that order, from 2^-126 to 2^126"
                            .formatted(min, initial, max));
        }
        if (growthInterval < 1) {
            throw new IllegalArgumentException(
                    "LossScale: the growth interval is %d; pass 1 or more".formatted(growthInterval));
        }
        return new LossScale(initial, min, max, growthInterval);
    }

    /** Returns a scale that never moves. A step whose gradients overflow is still skipped. */
    public static LossScale fixed(double scale) {
        return dynamic(scale, scale, scale, Integer.MAX_VALUE);
    }
}
