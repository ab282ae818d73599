package dev.mezzo.spark.internal;

import java.io.Serial;
import java.io.Serializable;
import java.util.BitSet;
import java.util.HashMap;

/** What one partition sends back from a round. The loss and the update are multiplied by the weight of its examples. */
public final class Reply implements Serializable {
    @Serial
    private static final long serialVersionUID = 1;

    public double weight;
    public double loss;
    public boolean overflowed;

    /** A gradient, or how far the local steps went downhill; empty if there was no example, or an overflow. */
    public final HashMap<String, Packed> update = new HashMap<>();

    /** Those that changed. */
    public final HashMap<String, Packed> buffers = new HashMap<>();

    /** The parameters that got a gradient. An optimizer passes over the others. */
    public final BitSet reached = new BitSet();

    public long byteSize() {
        return Packed.byteSize(update) + Packed.byteSize(buffers);
    }
}
