package dev.mezzo.tensor.internal.handle;

import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Layout;
import dev.mezzo.core.internal.Recipe;
import dev.mezzo.core.internal.Storage;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.cast.Quantizer;
import dev.mezzo.tensor.Tensor;
import java.util.Collections;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.WeakHashMap;
import org.jspecify.annotations.Nullable;

/**
 * Holds in 8 bits what operations save for backward, if it was made while this was in force. That leaves out weights and
 * data, which their owners hold anyway. A storage is narrowed whole and once, however many views of it are saved, and
 * gets its values back when a gradient rule first reads it.
 */
public final class Narrowing {
    private static final long LEAST_ELEMENTS = 1 << 10;

    /** The operations whose gradients change as little as their saved values do. Others divide by them, compare or subtract them. */
    private static final Set<String> TOLERANT = Set.of(
            "linear",
            "matmul",
            "conv1d",
            "conv2d",
            "attention",
            "softmax",
            "layerNorm",
            "rmsNorm",
            "batchNorm",
            "mul",
            "exp",
            "erf",
            "tanh",
            "sigmoid",
            "relu",
            "leakyRelu",
            "elu",
            "softplus",
            "gelu",
            "geluTanh",
            "silu");

    /** From this argument on, an operation has a mask, whose huge values would drown the others. */
    private static final int MASK = 3;

    /** For each storage that was made here, its narrow copy if it has one. */
    private final Map<Storage, Optional<Storage>> made = Collections.synchronizedMap(new WeakHashMap<>());

    void noteMade(Storage storage) {
        if (storage.bytes() >= 2 * LEAST_ELEMENTS) {
            made.put(storage, Optional.empty());
        }
    }

    void noteChanged(Storage storage) {
        made.replace(storage, Optional.empty());
    }

    /** Moves a handle that only the graph holds to a narrow copy of its storage, if that does no harm. */
    public void narrow(Handle saved, String operation, Tensor[] arguments) {
        Storage wide = saved.storage();
        Optional<Storage> known = made.get(wide);
        if (known == null
                || !TOLERANT.contains(operation)
                || !Types.isRecastable(saved.stored())
                || wide.bytes() / saved.stored().byteSize() < LEAST_ELEMENTS
                || (arguments.length > MASK && Handle.of(arguments[MASK]).storage() == wide)) {
            return;
        }
        Storage copy = known.filter(Storage::tryRetain).orElseGet(() -> Codes.of(wide, saved.stored()));
        if (copy != null) {
            made.put(wide, Optional.of(copy));
            saved.moveTo(saved.liveElements().in(copy));
        }
    }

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
            Storage result = Storage.unallocated(wide.bytes(), Context.current().custody());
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
