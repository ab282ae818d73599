package dev.mezzo.spark.internal;

import java.io.Serial;
import java.io.Serializable;

/** A partition's state after a round. It is the one element of a cached RDD's partition, so Spark works it out again if it is lost. */
public final class Share implements Serializable {
    @Serial
    private static final long serialVersionUID = 1;

    public final int rank;
    public final Packed weights;
    private final Notes before;
    private final Notes after;
    public final Reply reply;

    public Share(int rank, Packed weights, Notes before, Notes after, Reply reply) {
        this.rank = rank;
        this.weights = weights;
        this.before = before;
        this.after = after;
        this.reply = reply;
    }

    public static Share first(int rank, Packed weights, Notes notes) {
        return new Share(rank, weights, notes, notes, new Reply());
    }

    /** Only the driver knows whether another partition overflowed. */
    public Notes notes(boolean roundWasSkipped) {
        return roundWasSkipped ? before : after;
    }
}
