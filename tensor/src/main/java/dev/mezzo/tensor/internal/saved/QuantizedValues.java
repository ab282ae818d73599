package dev.mezzo.tensor.internal.saved;

import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Clock;
import dev.mezzo.core.internal.Layout;
import dev.mezzo.core.internal.MemoryOwner;
import dev.mezzo.core.internal.Recipe;
import dev.mezzo.core.internal.Storage;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.cast.Quantizer;
import dev.mezzo.tensor.internal.handle.Blocks;
import dev.mezzo.tensor.internal.handle.Context;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Types;
import java.util.Collections;
import java.util.Map;
import java.util.WeakHashMap;
import org.jspecify.annotations.Nullable;

/**
 * Holds saved values in 8 bits, if they are activations made since this came into force. Weights and data stay as they
 * are, since their owners hold them anyway. A storage is quantised whole and once, however many views of it are saved.
 */
public final class QuantizedValues implements SavedValues {
    private static final long LEAST_ELEMENTS = 1 << 10;

    private record QuantizedCopy(Storage storage, long ofVersion) {}

    private final SavedValues outer;
    private final long since = Clock.tick();
    private final Map<Storage, QuantizedCopy> copies = Collections.synchronizedMap(new WeakHashMap<>());

    private QuantizedValues(SavedValues outer) {
        this.outer = outer;
    }

    /** Quantises values, and then leaves them to the given way of holding them. */
    public static SavedValues before(SavedValues outer) {
        return outer instanceof QuantizedValues ? outer : new QuantizedValues(outer);
    }

    @Override
    public Packed pack(Handle value, boolean approximable) {
        Storage wide = value.storage();
        if (approximable
                && wide.isNewerThan(since)
                && wide.owner() != null
                && wide.owner() != MemoryOwner.MODEL
                && Types.isRecastable(value.stored())
                && wide.bytes() / value.stored().byteSize() >= LEAST_ELEMENTS) {
            QuantizedCopy known = copies.get(wide);
            Storage copy = known != null && known.ofVersion == wide.version() && known.storage.tryRetain()
                    ? known.storage
                    : Codes.of(wide, value.stored());
            if (copy != null) {
                copies.put(wide, new QuantizedCopy(copy, wide.version()));
                value.moveTo(value.liveElements().in(copy));
            }
        }
        return outer.pack(value, false);
    }

    /** Gives the values back when a gradient rule first reads them. */
    private record Codes(Storage result, DType dtype, Handle codes, Handle scales) implements Recipe {
        /** Returns a deferred storage, or null if some value is not finite. */
        static @Nullable Storage of(Storage wide, DType dtype) {
            Operand values = whole(wide, dtype);
            Blocks blocks = Blocks.inRuns(values.count());
            Handle codes = Handle.empty(blocks.code().stored, blocks.ofCodes());
            Handle scales = Handle.empty(blocks.code().scale, blocks.ofScales());
            if (!Quantizer.fill(blocks.matrix(codes.operand(), scales.operand()), values, Rounding.NEAREST_EVEN)) {
                return null;
            }
            codes.persist();
            scales.persist();
            Storage result = Storage.unallocated(wide.bytes(), Context.current().owner());
            result.setRecipe(new Codes(result, dtype, codes, scales));
            return result;
        }

        private static Operand whole(Storage storage, DType dtype) {
            return new Operand(storage, Layout.contiguous(Shape.of(storage.bytes() / dtype.byteSize())), dtype, dtype);
        }

        @Override
        public synchronized void fulfil() {
            if (result.recipe() != null) {
                Storage filled = result.allocateLike();
                Blocks.inRuns(codes.numel())
                        .matrix(codes.operand(), scales.operand())
                        .widen(whole(filled, dtype));
                result.adopt(filled);
                discard();
            }
        }

        @Override
        public void discard() {
            codes.free();
            scales.free();
        }
    }
}
