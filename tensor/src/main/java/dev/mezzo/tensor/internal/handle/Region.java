package dev.mezzo.tensor.internal.handle;

import dev.mezzo.core.MemoryLimitException;
import dev.mezzo.core.internal.Storage;
import dev.mezzo.tensor.Tensor;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Supplier;

/** A stretch of code whose pointwise results are deferred until something reads them, or until they leave it. */
public final class Region {
    /** The deferred tensors that have been kept or persisted. Those that are still alive at the end have left. */
    private final List<Handle> moved = new ArrayList<>();

    private Region() {}

    /** Runs {@code code} in a memory scope, and returns its results in the enclosing one. */
    public static List<Tensor> run(Supplier<List<Tensor>> code) {
        Context context = Context.current();
        Region outer = context.region;
        boolean wasFusing = context.fusing;
        Region region = outer == null ? new Region() : outer;
        Tensor[] results;
        context.region = region;
        context.fusing = true;
        try (Scope scope = Scope.open()) {
            results = code.get().toArray(Tensor[]::new);
            Arrays.setAll(results, i -> scope.pass(results[i]));
        } finally {
            context.region = outer;
            context.fusing = wasFusing;
        }
        if (!wasFusing) {
            region.storeWhatLeft(results);
        }
        return List.of(results);
    }

    void noteMoved(Handle handle) {
        if (Integer.bitCount(moved.size()) == 1) {
            moved.removeIf(earlier -> earlier.isFreed() || !earlier.isDeferred());
        }
        moved.add(handle);
    }

    private void storeWhatLeft(Tensor[] results) {
        List<Storage> left = new ArrayList<>();
        for (Handle handle : moved) {
            Storage storage = handle.storage();
            if (!handle.isFreed() && storage.tryRetain()) {
                left.add(storage);
            }
        }
        try {
            Sweep.store(left);
        } catch (MemoryLimitException e) {
            Arrays.stream(results).forEach(Tensor::free);
            throw e;
        } finally {
            left.forEach(Storage::release);
        }
    }
}
