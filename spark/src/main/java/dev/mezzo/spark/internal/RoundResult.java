package dev.mezzo.spark.internal;

import java.io.Serial;
import java.io.Serializable;
import java.util.BitSet;
import java.util.HashMap;

/** What one partition sends back from a round. The loss and the update are multiplied by the weight of its examples. */
public final class RoundResult implements Serializable {
    @Serial
    private static final long serialVersionUID = 1;

    public double weight;
    public double loss;
    public boolean overflowed;

    /** The gradient, or with local steps the old weights minus the new. It is empty without examples, or after an overflow. */
    public final HashMap<String, SerializedTensor> update = new HashMap<>();

    /** The buffers that the round changed. */
    public final HashMap<String, SerializedTensor> buffers = new HashMap<>();

    /** The parameters that got a gradient. An optimizer passes over the others. */
    public final BitSet hasGradient = new BitSet();
}
