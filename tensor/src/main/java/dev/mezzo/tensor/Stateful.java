package dev.mezzo.tensor;

import dev.mezzo.tensor.spi.States;
import java.util.Map;

/** Something whose state is named tensors: a layer, an optimizer, a loss scaler or a random generator. */
public interface Stateful {
    /**
     * Returns the state in a fixed order, as new handles. They may share memory with this object. Names that are tied to
     * one tensor have one handle.
     */
    Map<String, Tensor> state();

    /**
     * Returns the settings that a resumed run must share, by name. A checkpoint stores them, and refuses to load into
     * other ones.
     */
    default Map<String, String> settings() {
        return Map.of();
    }

    /**
     * Takes over a state of the form that {@link #state} returns, casting each tensor to the dtype it has here.
     *
     * @throws IllegalArgumentException naming every missing, extra and misshapen tensor; nothing has changed then
     */
    default void loadState(Map<String, Tensor> state) {
        try (var _ = MemoryScope.open()) {
            States.copy(state, state());
        }
    }
}
