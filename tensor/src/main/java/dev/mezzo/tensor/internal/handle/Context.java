package dev.mezzo.tensor.internal.handle;

import dev.mezzo.core.internal.Custody;
import dev.mezzo.core.internal.Storage;
import dev.mezzo.kernels.internal.simd.Platform;
import dev.mezzo.tensor.internal.intercept.Observer;
import dev.mezzo.tensor.internal.intercept.Recaster;
import java.util.Map;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** Everything that is per thread. */
public final class Context {
    private static final ThreadLocal<Context> CURRENT = ThreadLocal.withInitial(Context::new);

    public boolean recording = true;
    public boolean keepsGraphs;
    public int autogradDepth;

    /** When the backward pass under way began, if its gradients carry a loss scale; else 0. */
    public long scaledSince;

    /** For each tensor that the running gradient rule saved but did not make, the graph's own handle on its elements. */
    public Map<Handle, Handle> standIns = Map.of();

    public @Nullable Recaster recaster;
    public @Nullable Observer observer;
    public String layer = "";

    /** Whether pointwise results stay deferred when their operation ends: in a region, and in its steps' gradient rules. */
    public boolean fusing;

    @Nullable
    Region region;

    public @Nullable Narrowing narrowing;

    /** The recomputed block whose first or second run is under way. */
    public @Nullable Replay replay;

    /** Turns a layer path that a policy names into the spelling of {@link #layer}. */
    public UnaryOperator<String> spelling = UnaryOperator.identity();

    @Nullable
    Scope scope;

    /** The name of the outermost operation under way. */
    private @Nullable String outermost;

    private Context() {
        Platform.requireVectors();
    }

    public static Context current() {
        return CURRENT.get();
    }

    /** Tells whether the running code belongs to an operation, as its forward or its gradient rule. */
    public boolean isInsideOperation() {
        return outermost != null;
    }

    /** Returns who picks the dtypes of an operation that starts now. One that another operation calls is not recast. */
    public @Nullable Recaster activeRecaster() {
        return isInsideOperation() ? null : recaster;
    }

    /** Returns who sees an operation that starts now. One that another operation calls is not observed. */
    public @Nullable Observer activeObserver() {
        return isInsideOperation() ? null : observer;
    }

    /** Returns the name that the user knows an operation by: that of the one they called. */
    public String calledAs(String operation) {
        return outermost == null ? operation : outermost;
    }

    /** Runs code that belongs to an operation, recording it only if asked to. */
    public <T extends @Nullable Object> T within(String operation, boolean recorded, Supplier<T> code) {
        String outer = outermost;
        boolean wasRecording = recording;
        outermost = calledAs(operation);
        recording = recorded;
        try {
            return code.get();
        } finally {
            outermost = outer;
            recording = wasRecording;
        }
    }

    @Nullable
    Custody custody() {
        return scope == null ? null : scope.custody;
    }

    /** All that decides what a stretch of code computes and records. */
    record Modes(
            boolean recording,
            boolean fusing,
            @Nullable Recaster recaster,
            @Nullable Observer observer,
            String layer,
            UnaryOperator<String> spelling,
            @Nullable String outermost,
            @Nullable Narrowing narrowing,
            @Nullable Replay replay,
            Map<Handle, Handle> standIns) {
        /** A trace has seen the first run already. */
        Modes replaying(Replay block, Map<Handle, Handle> outsiders) {
            return new Modes(
                    recording, fusing, recaster, null, layer, spelling, outermost, narrowing, block, outsiders);
        }
    }

    Modes modes() {
        return new Modes(
                recording, fusing, recaster, observer, layer, spelling, outermost, narrowing, replay, standIns);
    }

    void setModes(Modes modes) {
        recording = modes.recording;
        fusing = modes.fusing;
        recaster = modes.recaster;
        observer = modes.observer;
        layer = modes.layer;
        spelling = modes.spelling;
        outermost = modes.outermost;
        narrowing = modes.narrowing;
        replay = modes.replay;
        standIns = modes.standIns;
    }

    /** Returns a storage that has just been made. */
    Storage made(Storage storage) {
        if (narrowing != null) {
            narrowing.noteMade(storage);
        }
        return storage;
    }
}
