package dev.mezzo.tensor;

import dev.mezzo.tensor.internal.fusion.FusedRegion;
import dev.mezzo.tensor.internal.handle.Context;
import dev.mezzo.tensor.spi.LayerCall;
import dev.mezzo.tensor.spi.Observer;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.function.Supplier;

/**
 * Runs a chain of pointwise operations as one pass over memory, with the same results and gradients as without.
 *
 * {@snippet :
 * Tensor y = Fusion.run(() -> gate.mul(gate.sigmoid()).mul(up));
 * }
 *
 * <p>Arithmetic, functions, comparisons, {@code where} and casts are fused, and a chain may end in a sum or a mean. Any
 * other operation simply runs. The backward pass is fused too, and works out a chain's intermediate values again instead
 * of holding them.
 */
public final class Fusion {
    private Fusion() {}

    /**
     * Runs {@code code} once, on this thread, and returns its result. It runs in a {@link MemoryScope}, so every other tensor
     * that the code makes is freed, unless it is kept or persisted.
     */
    public static Tensor run(Supplier<Tensor> code) {
        return runMany(() -> Collections.singletonList(code.get())).getFirst();
    }

    /** As {@link #run}, for several results. Those of one shape are computed in one pass. */
    public static List<Tensor> runMany(Supplier<List<Tensor>> code) {
        Observer observer = Context.current().isInsideOperation() ? null : Observer.CURRENT.get();
        List<Tensor> stored = FusedRegion.run(() -> {
            List<Tensor> results = code.get();
            if (results == null || results.stream().anyMatch(Objects::isNull)) {
                throw new NullPointerException("Fusion: the code returned null; return the tensors that it computed");
            }
            // What is still deferred is worked out as the region ends.
            if (observer != null) {
                observer.begin("(fused pass)", LayerCall.pathOf(LayerCall.CURRENT.get()), false);
            }
            return results;
        });
        if (observer != null) {
            observer.end();
        }
        return stored;
    }
}
