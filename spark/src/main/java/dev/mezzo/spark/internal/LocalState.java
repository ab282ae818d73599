package dev.mezzo.spark.internal;

import java.io.Serial;
import java.io.Serializable;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The state that differs between partitions, and lasts from round to round. */
public final class LocalState implements Serializable {
    @Serial
    private static final long serialVersionUID = 1;

    /** The rounding error of the last update, which is added to the next. */
    public final @Nullable SerializedTensor errorFeedback;

    /** The state of the optimizer that takes the local steps. */
    public final HashMap<String, SerializedTensor> optimizer;

    public LocalState(@Nullable SerializedTensor errorFeedback, Map<String, SerializedTensor> optimizer) {
        this.errorFeedback = errorFeedback;
        this.optimizer = new HashMap<>(optimizer);
    }
}
