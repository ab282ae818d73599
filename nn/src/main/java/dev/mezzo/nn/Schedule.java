package dev.mezzo.nn;

/** What learning rates are multiplied by at each step. It has no state, so it resumes with its {@link Optimizer}. */
@FunctionalInterface
public interface Schedule {
    /** Returns the factor for the step that follows {@code steps} others, as with PyTorch's {@code LambdaLR}. */
    double factor(long steps);

    /** Leaves the rates as they are. */
    static Schedule constant() {
        return _ -> 1;
    }

    /** Falls from 1 to 0 along half a cosine in {@code length} steps, and stays there. */
    static Schedule cosine(long length) {
        return cosine(length, 0);
    }

    /** As {@link #cosine(long)}, falling to the factor {@code floor}. */
    static Schedule cosine(long length, double floor) {
        if (length < 1 || !(floor >= 0 && floor <= 1)) {
            throw new IllegalArgumentException(
                    "cosine: got %d steps and a floor of %s; pass 1 or more, and a factor from 0 to 1"
                            .formatted(length, floor));
        }
        return steps -> floor + (1 - floor) * (1 + StrictMath.cos(Math.PI * Math.min(steps, length) / length)) / 2;
    }

    /** Rises in {@code length} equal steps to this schedule's first factor, and then runs this schedule from its start. */
    default Schedule afterWarmUp(long length) {
        if (length < 0) {
            throw new IllegalArgumentException("afterWarmUp: got %d steps; pass 0 or more".formatted(length));
        }
        return steps -> steps < length ? factor(0) * (steps + 1) / length : factor(steps - length);
    }
}
