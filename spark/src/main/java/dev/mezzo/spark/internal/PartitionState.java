package dev.mezzo.spark.internal;

import java.io.Serial;
import java.io.Serializable;

/** A partition's state after a round. It is the one element of a cached RDD's partition, so Spark computes it again if it is lost. */
public final class PartitionState implements Serializable {
    @Serial
    private static final long serialVersionUID = 1;

    public final int rank;
    public final SerializedTensor weights;
    private final LocalState before;
    private final LocalState after;
    public final RoundResult result;

    public PartitionState(int rank, SerializedTensor weights, LocalState before, LocalState after, RoundResult result) {
        this.rank = rank;
        this.weights = weights;
        this.before = before;
        this.after = after;
        this.result = result;
    }

    public static PartitionState first(int rank, SerializedTensor weights, LocalState local) {
        return new PartitionState(rank, weights, local, local, new RoundResult());
    }

    /** A partition keeps both states, since it learns only in the next round whether another partition overflowed. */
    public LocalState local(boolean roundWasSkipped) {
        return roundWasSkipped ? before : after;
    }
}
