package dev.mezzo.spark.internal;

import java.io.Serial;
import java.io.Serializable;
import java.util.HashMap;
import java.util.Map;

/** What the driver tells every partition for one round. */
public final class RoundRequest implements Serializable {
    @Serial
    private static final long serialVersionUID = 1;

    public final long firstStep;
    public final int steps;

    /** How many steps were not skipped, which the learning rate's schedule goes by. */
    public final long stepsTaken;

    public final double lossScale;
    public final boolean lastWasSkipped;

    /** What brings the executors' weights to the driver's. */
    public final HashMap<String, SerializedTensor> weights;

    /** The buffers that any round has changed. */
    public final HashMap<String, SerializedTensor> buffers;

    public RoundRequest(
            long firstStep,
            int steps,
            long stepsTaken,
            double lossScale,
            boolean lastWasSkipped,
            Map<String, SerializedTensor> weights,
            Map<String, SerializedTensor> buffers) {
        this.firstStep = firstStep;
        this.steps = steps;
        this.stepsTaken = stepsTaken;
        this.lossScale = lossScale;
        this.lastWasSkipped = lastWasSkipped;
        this.weights = new HashMap<>(weights);
        this.buffers = new HashMap<>(buffers);
    }
}
