package dev.mezzo.tensor.internal.hooks;

import dev.mezzo.kernels.internal.cast.Copy;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.handle.Context;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Scope;

/** What a buffer that grows at its end does to the part that nobody has seen yet. */
public final class SpareRoom {
    private SpareRoom() {}

    /** As {@link Tensor#copyInPlace}, but a graph that holds other parts of the buffer does not count them as changed. */
    public static void fill(Tensor room, Tensor source) {
        if (Context.current().replay != null) {
            throw new IllegalStateException(
                    "append: a recomputed layer would add to the cache twice; use the cache inside Autograd.off()");
        }
        try (var _ = Scope.open()) {
            Copy.cast(
                    Handle.of(source).pin("append").operand(room.shape()),
                    Handle.of(room).pin("append").target());
        }
    }
}
