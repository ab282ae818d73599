package dev.mezzo.tensor.internal.handle;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Layout;
import dev.mezzo.core.internal.Storage;
import dev.mezzo.kernels.internal.cast.Operand;

/**
 * Where a handle's values lie and how they are read. They are one value, so that a thread which casts a parameter in
 * place cannot show another thread the new dtype on the old storage.
 *
 * @param rounded whether the stored values, though of another dtype, need no more rounding
 */
public record Elements(Storage storage, Layout layout, DType stored, DType dtype, boolean rounded) {
    Elements with(Layout other) {
        return new Elements(storage, other, stored, dtype, rounded);
    }

    Elements readAs(DType target) {
        return target == dtype ? this : new Elements(storage, layout, stored, target, false);
    }

    /** Tells whether reading changes the stored values, so that reading them as a third dtype would skip that. */
    boolean roundsWhenRead() {
        return dtype != stored && dtype != DType.F32 && !rounded;
    }

    public Elements in(Storage other) {
        return new Elements(other, layout, stored, dtype, rounded);
    }

    /** Takes one more count on a storage that is known to have a holder. */
    public Elements retained() {
        if (!storage.tryRetain()) {
            throw new IllegalStateException("a tensor of shape %s was freed while in use".formatted(layout.shape()));
        }
        return this;
    }

    public boolean readsTheSameAs(Elements other) {
        return storage == other.storage && dtype == other.dtype && layout.sameElementsAs(other.layout);
    }

    public Operand operand(Shape broadcast) {
        return new Operand(storage, layout.expand(broadcast), stored, dtype);
    }
}
