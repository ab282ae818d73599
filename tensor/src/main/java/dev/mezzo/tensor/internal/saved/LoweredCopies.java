package dev.mezzo.tensor.internal.saved;

import dev.mezzo.core.internal.Layout;
import dev.mezzo.core.internal.MemoryOwner;
import dev.mezzo.core.internal.Storage;
import dev.mezzo.kernels.internal.cast.Copy;
import dev.mezzo.tensor.internal.handle.Elements;
import dev.mezzo.tensor.internal.handle.Handle;
import java.util.Collections;
import java.util.Map;
import java.util.WeakHashMap;

/**
 * Moves a saved activation that autocast lowered to a copy in the dtype that was read, so that the wide one can go. No
 * gradient changes by it. Operations that read the same elements share a copy.
 */
public final class LoweredCopies {
    private static final long LEAST_ELEMENTS = 1 << 10;

    private record Lowered(Layout ofLayout, long ofVersion, Elements elements) {}

    private static final Map<Storage, Lowered> LATEST = Collections.synchronizedMap(new WeakHashMap<>());

    private LoweredCopies() {}

    /** Leaves weights alone, since their model holds them anyway, and so values that are held in another way. */
    public static void narrow(Handle value) {
        Storage wide = value.storage();
        Layout layout = value.layout();
        if (value.dtype().byteSize() >= value.stored().byteSize()
                || value.numel() < LEAST_ELEMENTS
                || layout.overlapsItself()
                || wide.owner() == MemoryOwner.MODEL
                || !SavedValues.CURRENT.get().equals(SavedValues.EXACT)) {
            return;
        }
        Lowered known = LATEST.get(wide);
        if (known == null
                || known.ofVersion != wide.version()
                || !known.ofLayout.sameElementsAs(layout)
                || known.elements.dtype() != value.dtype()
                || !known.elements.storage().tryRetain()) {
            Handle copy = Handle.empty(value.dtype(), value.dtype(), layout.orderFor(layout.shape()));
            Copy.cast(value.operand(), copy.operand());
            known = new Lowered(layout, wide.version(), copy.liveElements().retained());
            LATEST.put(wide, known);
        }
        value.moveTo(known.elements);
    }
}
