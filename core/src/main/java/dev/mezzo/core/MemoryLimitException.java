package dev.mezzo.core;

/** Thrown when a tensor does not fit under {@link Memory#limit}. The runtime goes on working. */
public final class MemoryLimitException extends RuntimeException {
    private static final long serialVersionUID = 1;

    /** Describes a request that failed. */
    public MemoryLimitException(long requestedBytes, long liveBytes, long limit) {
        super(("cannot allocate %,d bytes: %,d are live and the limit is %,d; use smaller tensors, open a MemoryScope"
                        + " around each step, or raise Memory.setLimit")
                .formatted(requestedBytes, liveBytes, limit));
    }
}
