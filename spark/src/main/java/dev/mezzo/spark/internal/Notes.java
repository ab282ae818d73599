package dev.mezzo.spark.internal;

import java.io.Serial;
import java.io.Serializable;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** What a partition carries from round to round, and no other has. */
public final class Notes implements Serializable {
    @Serial
    private static final long serialVersionUID = 1;

    /** What rounding has lost of its updates so far. */
    public final @Nullable Packed residue;

    /** The state of the optimizer that takes its local steps. */
    public final HashMap<String, Packed> optimizer;

    public Notes(@Nullable Packed residue, Map<String, Packed> optimizer) {
        this.residue = residue;
        this.optimizer = new HashMap<>(optimizer);
    }
}
