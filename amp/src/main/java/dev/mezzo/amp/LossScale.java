package dev.mezzo.amp;

/**
 * How a {@link GradScaler}'s scale moves: it halves on overflow and doubles after a run of clean steps, within bounds.
 *
 * @param growthInterval how many clean steps in a row double the scale
 */
public record LossScale(double initial, double min, double max, int growthInterval) {
    /** Starts at 65536, stays within 1 and 2^24, and doubles after 2000 clean steps. */
    public static final LossScale DYNAMIC = new LossScale(65536, 1, 1 << 24, 2000);

    /** Checks that the scales are in order and that f32 can hold them, and that the interval is positive. */
    public LossScale {
        if (!(Float.MIN_NORMAL <= min && min <= initial && initial <= max && max <= 1 / Float.MIN_NORMAL)) {
            throw new IllegalArgumentException(
                    "LossScale: got min %s, initial %s and max %s; they must be in that order, from 2^-126 to 2^126"
                            .formatted(min, initial, max));
        }
        if (growthInterval < 1) {
            throw new IllegalArgumentException(
                    "LossScale: the growth interval is %d; pass 1 or more".formatted(growthInterval));
        }
    }

    /** Returns a scale that never moves. A step whose gradients overflow is still skipped. */
    public static LossScale fixed(double scale) {
        return new LossScale(scale, scale, scale, Integer.MAX_VALUE);
    }
}
