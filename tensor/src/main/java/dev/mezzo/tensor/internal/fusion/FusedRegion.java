package dev.mezzo.tensor.internal.fusion;

import dev.mezzo.core.MemoryLimitException;
import dev.mezzo.core.internal.Storage;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.handle.Context;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.HandleListener;
import dev.mezzo.tensor.internal.handle.Scope;
import dev.mezzo.tensor.spi.Modes;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;

/** A stretch of code whose pointwise results are deferred until something reads them, or until they leave it. */
public final class FusedRegion extends HandleListener {
    /** The deferred tensors that have been kept or persisted. Those that are still alive at the end have left. */
    private final List<Handle> kept = new ArrayList<>();

    private FusedRegion(Modes modes) {
        super(modes);
    }

    /** Runs {@code code} in a memory scope, and returns its results in the enclosing one. */
    public static List<Tensor> run(Supplier<List<Tensor>> code) {
        Context context = Context.current();
        Modes modes = context.modes();
        FusedRegion region = new FusedRegion(modes);
        List<Tensor> results;
        try (var _ = context.with(
                        modes.get(Pointwise.FUSING)
                                ? modes
                                : modes.with(Pointwise.FUSING, true).with(CURRENT, region));
                Scope scope = Scope.open()) {
            results = scope.passAll(code.get());
        }
        region.storeWhatLeft(results);
        return results;
    }

    @Override
    protected void kept(Handle handle) {
        super.kept(handle);
        if (handle.isDeferred()) {
            if (Integer.bitCount(kept.size()) == 1) {
                kept.removeIf(earlier -> earlier.isFreed() || !earlier.isDeferred());
            }
            kept.add(handle);
        }
    }

    private void storeWhatLeft(List<Tensor> results) {
        List<Storage> left = new ArrayList<>();
        for (Handle handle : kept) {
            Storage storage = handle.storage();
            if (!handle.isFreed() && storage.tryRetain()) {
                left.add(storage);
            }
        }
        try {
            FusedPass.store(left);
        } catch (MemoryLimitException e) {
            results.forEach(Tensor::free);
            throw e;
        } finally {
            left.forEach(Storage::release);
        }
    }
}
