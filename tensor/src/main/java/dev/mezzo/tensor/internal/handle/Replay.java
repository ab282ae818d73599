package dev.mezzo.tensor.internal.handle;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Storage;
import dev.mezzo.kernels.internal.cast.Copy;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.pointwise.Draws;
import dev.mezzo.tensor.Tensor;
import java.util.ArrayList;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A block of code that runs a second time in the backward pass, so that the values which it saves need not be held. The
 * first run records the graph as usual, and the second only refills that graph's saved handles, in order. So gradients
 * take the same way, and have the same bits.
 *
 * <p>The second run sees what the first saw: its tensors from outside, even if they have been freed; its random draws;
 * and its autocast. What it writes to a tensor from outside goes to a copy.
 */
public final class Replay {
    /** A tensor from outside, and the version that the first run left it in. */
    private record Read(Handle own, long version) {}

    private final Supplier<List<Tensor>> code;
    private final Context.Modes modes;
    private final IdentityHashMap<Handle, Read> reads = new IdentityHashMap<>();
    private final List<Draws> draws = new ArrayList<>();
    private final List<Handle> saved = new ArrayList<>();

    /** For each storage from outside that the block writes to, all of its bytes as they were before. */
    private final IdentityHashMap<Storage, Handle> before = new IdentityHashMap<>();

    /** The steps that still need this, and the first run while it lasts. */
    private final AtomicInteger holders = new AtomicInteger(1);

    /** The tensors that the block itself has taken out of its scope. */
    private final Set<Handle> persisted = Collections.newSetFromMap(new IdentityHashMap<>());

    /** That of the run under way. */
    private @Nullable Scope scope;

    private @Nullable SecondRun second;
    private boolean hollow;

    private static final class SecondRun {
        final List<Handle> saved = new ArrayList<>();
        final IdentityHashMap<Storage, Storage> copies = new IdentityHashMap<>();
        int drawn;
    }

    private Replay(Supplier<List<Tensor>> code, Context.Modes modes) {
        this.code = code;
        this.modes = modes;
    }

    /** Runs code in a memory scope. Inside another such block, or without recording, there is nothing to gain. */
    public static List<Tensor> run(Supplier<List<Tensor>> code) {
        Context context = Context.current();
        if (!context.recording || context.replay != null) {
            return code.get();
        }
        Replay replay = new Replay(code, context.modes());
        try (Scope scope = Scope.open()) {
            replay.scope = scope;
            context.replay = replay;
            List<Tensor> results = code.get().stream().map(scope::pass).toList();
            replay.dropSaved();
            return results;
        } finally {
            context.replay = null;
            replay.scope = null;
            replay.release();
        }
    }

    private void dropSaved() {
        reads.replaceAll((_, read) -> new Read(read.own, read.own.storage().version()));
        saved.forEach(handle -> handle.moveTo(handle.elements().in(Storage.unallocated(0, null))));
        hollow = true;
    }

    public boolean isFirstRun() {
        return second == null;
    }

    /** Notes a saved value. In the first run, the caller must later {@link #release} this. */
    public void noteSaved(Handle handle) {
        if (second == null) {
            holders.incrementAndGet();
            saved.add(handle);
        } else {
            second.saved.add(Handle.of(handle.pin("backward").persist()));
        }
    }

    /** Returns the elements that the block gets when it reads a tensor, whose own these are, with a count. */
    Elements read(Handle handle, Elements own, Context context) {
        boolean unseen = !isInside(handle) && !reads.containsKey(handle) && !persisted.contains(handle);
        if (second != null) {
            Storage copy = second.copies.get(own.storage());
            if (copy == null && !unseen) {
                return own;
            }
            own.storage().release();
            if (copy == null || unseen) {
                throw differs();
            }
            return own.in(copy).retained();
        }
        if (unseen) {
            context.replay = null;
            try {
                reads.put(handle, new Read(Handle.of(handle.share().persist()), 0));
            } finally {
                context.replay = this;
            }
        }
        return own;
    }

    private boolean isInside(Handle handle) {
        return handle.scope != null && handle.scope.liesIn(scope);
    }

    void beforePersist(Handle handle) {
        if (isInside(handle)) {
            persisted.add(handle);
        }
    }

    void beforeWrite(Storage storage) {
        if (second == null
                && !before.containsKey(storage)
                && reads.values().stream().anyMatch(read -> read.own.storage() == storage)) {
            before.put(storage, Handle.of(bytesOf(storage).persist()));
        }
    }

    private static Handle bytesOf(Storage storage) {
        Handle copy = Handle.empty(DType.U8, Shape.of(storage.bytes()));
        Copy.cast(new Operand(storage, copy.layout(), DType.U8, DType.U8), copy.operand());
        return copy;
    }

    /** Returns fresh draws in the first run, and the same ones in the second. */
    public Draws draw(Supplier<Draws> fresh) {
        if (second == null) {
            draws.add(fresh.get());
            return draws.getLast();
        } else if (second.drawn == draws.size()) {
            throw differs();
        }
        return draws.get(second.drawn++);
    }

    /** Throws unless the second run would see the same values. */
    public synchronized void requireIntact() {
        for (Read read : reads.values()) {
            if (hollow && read.own.storage().version() != read.version && !before.containsKey(read.own.storage())) {
                throw new IllegalStateException(
                        "backward: a tensor of shape %s that a recomputed layer read has since been changed in place; change a copy, or change it after backward"
                                .formatted(read.own.shape()));
            }
        }
    }

    /** Gives the saved handles their values back, unless they have them. */
    public synchronized void restore() {
        if (!hollow) {
            return;
        }
        Context context = Context.current();
        Context.Modes outer = context.modes();
        SecondRun run = new SecondRun();
        try (Scope own = Scope.open()) {
            scope = own;
            before.forEach((storage, bytes) ->
                    run.copies.put(storage, bytesOf(bytes.storage()).storage()));
            IdentityHashMap<Handle, Handle> standIns = new IdentityHashMap<>();
            reads.forEach((handle, read) -> standIns.put(handle, read.own));
            context.setModes(modes.replaying(this, standIns));
            second = run;
            var _ = code.get();
            context.setModes(outer);
            refill(run.saved);
        } finally {
            context.setModes(outer);
            second = null;
            run.saved.forEach(Handle::free);
        }
        hollow = false;
        forget();
    }

    private void refill(List<Handle> values) {
        if (values.size() != saved.size()
                || IntStream.range(0, saved.size())
                        .anyMatch(
                                i -> !saved.get(i).shape().equals(values.get(i).shape())
                                        || saved.get(i).dtype() != values.get(i).dtype())) {
            throw differs();
        }
        for (int i = 0; i < saved.size(); i++) {
            saved.get(i).moveTo(values.get(i).liveElements().retained());
        }
    }

    private static IllegalStateException differs() {
        return new IllegalStateException(
                "backward: a recomputed layer did something else the second time; keep its fields, its training mode and which parameters are frozen until after backward");
    }

    public void release() {
        if (holders.decrementAndGet() == 0) {
            forget();
        }
    }

    private synchronized void forget() {
        reads.values().forEach(read -> read.own.free());
        before.values().forEach(Handle::free);
        reads.clear();
        before.clear();
        persisted.clear();
    }
}
