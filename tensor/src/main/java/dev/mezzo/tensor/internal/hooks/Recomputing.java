package dev.mezzo.tensor.internal.hooks;

import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.handle.Replay;
import java.util.List;
import java.util.function.Supplier;

/** Lets a layer give up the values that it saves for backward. */
public final class Recomputing {
    private Recomputing() {}

    /** Runs code now, and again when a backward pass needs what it saved. */
    public static List<Tensor> run(Supplier<List<Tensor>> code) {
        return Replay.run(code);
    }
}
