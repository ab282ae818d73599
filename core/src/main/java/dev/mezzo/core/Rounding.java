package dev.mezzo.core;

import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** How a cast to a floating dtype treats a value that the dtype cannot hold. Immutable. */
public final class Rounding {
    /** The nearer neighbour, and of two equally near the even one. Overflow gives infinity, or NaN in F8_E4M3. */
    public static final Rounding NEAREST_EVEN = new Rounding(Mode.NEAREST_EVEN, false, 0, 0);

    /** The neighbour nearer to zero. A finite value never overflows. */
    public static final Rounding TOWARD_ZERO = new Rounding(Mode.TOWARD_ZERO, false, 0, 0);

    /** The way to choose between a value's two neighbours. */
    public enum Mode {
        /** See {@link Rounding#NEAREST_EVEN}. */
        NEAREST_EVEN,
        /** See {@link Rounding#TOWARD_ZERO}. */
        TOWARD_ZERO,
        /** See {@link Rounding#stochastic}. */
        STOCHASTIC
    }

    private final Mode mode;
    private final boolean saturates;
    private final long seed;
    private final long firstIndex;

    private Rounding(Mode mode, boolean saturates, long seed, long firstIndex) {
        this.mode = mode;
        this.saturates = saturates;
        this.seed = seed;
        this.firstIndex = firstIndex;
    }

    /**
     * Picks a neighbour with probability proportional to closeness. The choice depends only on the seed and on the
     * element's index in row-major order.
     */
    public static Rounding stochastic(long seed) {
        return new Rounding(Mode.STOCHASTIC, false, seed, 0);
    }

    /** Returns this rounding, except that overflow and infinity give the largest finite value. */
    public Rounding saturating() {
        return new Rounding(mode, true, seed, firstIndex);
    }

    /** Returns this rounding for a piece that starts at {@code index} of a larger whole, so that a stochastic cast can be made piece by piece. */
    public Rounding startingAt(long index) {
        return new Rounding(mode, saturates, seed, index);
    }

    /** Returns the way that a neighbour is chosen. */
    public Mode mode() {
        return mode;
    }

    /** Tells whether overflow and infinity give the largest finite value. */
    public boolean saturates() {
        return saturates;
    }

    /** Returns the seed of a stochastic rounding, and 0 for the others. */
    public long seed() {
        return seed;
    }

    /** Returns the index that the first element counts as: 0 unless set by {@link #startingAt}. */
    public long firstIndex() {
        return firstIndex;
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof Rounding that
                && mode == that.mode
                && saturates == that.saturates
                && seed == that.seed
                && firstIndex == that.firstIndex;
    }

    @Override
    public int hashCode() {
        return Objects.hash(mode, saturates, seed, firstIndex);
    }

    @Override
    public String toString() {
        return mode + (mode == Mode.STOCHASTIC ? " with seed " + seed : "") + (saturates ? ", saturating" : "");
    }
}
