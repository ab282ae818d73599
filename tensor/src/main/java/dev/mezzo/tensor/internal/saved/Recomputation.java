package dev.mezzo.tensor.internal.saved;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Storage;
import dev.mezzo.kernels.internal.cast.Copy;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.pointwise.Draws;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.handle.Context;
import dev.mezzo.tensor.internal.handle.Elements;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.HandleListener;
import dev.mezzo.tensor.internal.handle.Scope;
import dev.mezzo.tensor.spi.Mode;
import dev.mezzo.tensor.spi.Modes;
import dev.mezzo.tensor.spi.Observer;
import java.lang.ref.Reference;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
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
 * and its modes. What it writes to a tensor from outside goes to a copy.
 */
public final class Recomputation {
    private static final Mode<@Nullable Run> RUN = new Mode<>(null);

    /** A tensor from outside, and the version that the first run left it in. */
    private record Input(Handle own, long version) {}

    private final Supplier<List<Tensor>> code;
    private final Modes modes;
    private final IdentityHashMap<Handle, Input> inputs = new IdentityHashMap<>();
    private final List<Draws> draws = new ArrayList<>();
    private final List<Handle> saved = new ArrayList<>();

    /** For each storage from outside that the block writes to, all of its bytes as they were before. */
    private final IdentityHashMap<Storage, Handle> overwritten = new IdentityHashMap<>();

    /** Counts the saved values that still need this, and the first run while it lasts. */
    private final AtomicInteger holders = new AtomicInteger(1);

    private boolean dropped;

    private Recomputation(Supplier<List<Tensor>> code, Modes modes) {
        this.code = code;
        this.modes = modes;
    }

    /** Runs code in a memory scope. Inside another such block, or without recording, there is nothing to gain. */
    public static List<Tensor> run(Supplier<List<Tensor>> code) {
        Context context = Context.current();
        try (Scope scope = Scope.open()) {
            boolean gains = context.get(Modes.RECORDING) && context.get(RUN) == null;
            return scope.passAll(gains ? new Recomputation(code, context.modes()).runFirst() : code.get());
        }
    }

    public static boolean isRunning() {
        return RUN.get() != null;
    }

    /** Returns fresh draws, except in a second run, which gets those of the first. */
    public static Draws draw(Supplier<Draws> fresh) {
        Run run = RUN.get();
        return run == null ? fresh.get() : run.draw(fresh);
    }

    private List<Tensor> runFirst() {
        FirstRun run = new FirstRun();
        try {
            List<Tensor> results = run.under(modes);
            inputs.replaceAll(
                    (_, input) -> new Input(input.own, input.own.storage().version()));
            saved.forEach(handle -> handle.moveTo(handle.elements().in(Storage.unallocated(0, null))));
            dropped = true;
            return results;
        } finally {
            run.watches.forEach(watch -> watch.link.clear());
            release();
        }
    }

    private synchronized void requireIntact() {
        for (Input input : inputs.values()) {
            Storage storage = input.own.storage();
            if (dropped && storage.version() != input.version && !overwritten.containsKey(storage)) {
                throw new IllegalStateException(
                        "backward: a tensor of shape %s that a recomputed layer read has since been changed in place; change a copy, or change it after backward"
                                .formatted(input.own.shape()));
            }
        }
    }

    /** Gives the saved handles their values back, unless they have them. */
    private synchronized void restore() {
        if (!dropped) {
            return;
        }
        SecondRun run = new SecondRun();
        try (var _ = Scope.open()) {
            overwritten.forEach((storage, bytes) ->
                    run.copies.put(storage, bytesOf(bytes.storage()).storage()));
            // A trace has seen the first run already.
            var _ = run.under(modes.with(Observer.CURRENT, null));
            refill(run.values);
        } finally {
            run.values.forEach(Handle::free);
        }
        dropped = false;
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

    private static Handle bytesOf(Storage storage) {
        Handle copy = Handle.empty(DType.U8, Shape.of(storage.bytes()));
        Copy.cast(new Operand(storage, copy.layout(), DType.U8, DType.U8), copy.operand());
        return copy;
    }

    private static IllegalStateException differs() {
        return new IllegalStateException(
                "backward: a recomputed layer did something else the second time; keep its fields, its training mode and which parameters are frozen until after backward");
    }

    private void release() {
        if (holders.decrementAndGet() == 0) {
            forget();
        }
    }

    private synchronized void forget() {
        inputs.values().forEach(input -> input.own.free());
        overwritten.values().forEach(Handle::free);
        inputs.clear();
        overwritten.clear();
    }

    private abstract class Run extends HandleListener implements SavedValues {
        private final Set<Handle> madeHere = Collections.newSetFromMap(new IdentityHashMap<>());

        Run() {
            super(modes);
        }

        abstract Draws draw(Supplier<Draws> fresh);

        List<Tensor> under(Modes base) {
            try (var _ = Context.current()
                    .with(base.with(RUN, this)
                            .with(HandleListener.CURRENT, this)
                            .with(SavedValues.CURRENT, this))) {
                return code.get();
            }
        }

        @Override
        protected void made(Handle handle) {
            super.made(handle);
            madeHere.add(handle);
        }

        boolean isNewInput(Handle handle) {
            return !madeHere.contains(handle) && !inputs.containsKey(handle);
        }
    }

    private final class FirstRun extends Run {
        final List<WriteWatch> watches = new ArrayList<>();

        @Override
        Draws draw(Supplier<Draws> fresh) {
            draws.add(fresh.get());
            return draws.getLast();
        }

        @Override
        protected Elements read(Handle handle, Elements own, boolean onlyWritten) {
            if (isNewInput(handle)) {
                try (var _ = Context.current().with(modes)) {
                    inputs.put(handle, new Input(handle.share().holdForGraph(), 0));
                }
                watches.add(new WriteWatch(own.storage()));
            }
            return super.read(handle, own, onlyWritten);
        }

        @Override
        public Packed pack(Handle value, boolean approximable) {
            holders.incrementAndGet();
            saved.add(value);
            AtomicBoolean freed = new AtomicBoolean();
            return new Packed() {
                @Override
                public void requireIntact() {
                    Recomputation.this.requireIntact();
                }

                @Override
                public void unpack() {
                    restore();
                }

                @Override
                public void free() {
                    if (!freed.getAndSet(true)) {
                        value.free();
                        release();
                    }
                }
            };
        }
    }

    /** Copies an input before the first run writes to it, as batch norm does to its running statistics. */
    private final class WriteWatch implements Storage.Reader {
        final Reference<Storage.Reader> link = new WeakReference<>(this);
        private final Storage storage;
        private final Thread thread = Thread.currentThread();

        WriteWatch(Storage storage) {
            this.storage = storage;
            storage.addReader(link);
        }

        @Override
        public void beforeWrite() {
            if (thread.equals(Thread.currentThread())) {
                overwritten.computeIfAbsent(storage, _ -> bytesOf(storage).holdForGraph());
            }
            link.clear();
        }
    }

    private final class SecondRun extends Run {
        final List<Handle> values = new ArrayList<>();
        final IdentityHashMap<Storage, Storage> copies = new IdentityHashMap<>();
        private int drawn;

        @Override
        Draws draw(Supplier<Draws> fresh) {
            if (drawn == draws.size()) {
                throw differs();
            }
            return draws.get(drawn++);
        }

        @Override
        protected Elements read(Handle handle, Elements own, boolean onlyWritten) {
            if (isNewInput(handle)) {
                throw differs();
            }
            Storage copy = copies.get(own.storage());
            return copy == null ? own : own.in(copy);
        }

        @Override
        protected @Nullable Handle substitute(Handle freed) {
            Input input = inputs.get(freed);
            return input == null ? null : input.own;
        }

        @Override
        public Packed pack(Handle value, boolean approximable) {
            Packed packed = modes.get(SavedValues.CURRENT).pack(value, approximable);
            values.add(value.pin("backward").holdForGraph());
            return packed;
        }
    }
}
