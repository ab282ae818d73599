package dev.mezzo.tensor.internal.handle;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Debugging;
import dev.mezzo.core.internal.Layout;
import dev.mezzo.core.internal.MemoryOwner;
import dev.mezzo.core.internal.Storage;
import dev.mezzo.kernels.internal.cast.Copy;
import dev.mezzo.kernels.internal.cast.Fill;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.tensor.Tensor;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicReferenceFieldUpdater;
import org.jspecify.annotations.Nullable;

/**
 * The one implementation of {@link Tensor}. It holds a count on its storage and on its autograd node.
 *
 * <p>Inside an operation a handle may be <em>recast</em>: its dtype is not the stored one, and kernels convert as they
 * read. That is how autocast lowers an argument without allocating. No operation returns a recast handle to a user.
 */
public final class Handle implements Tensor {
    private static final AtomicReferenceFieldUpdater<Handle, @Nullable Elements> HELD =
            AtomicReferenceFieldUpdater.newUpdater(Handle.class, Elements.class, "held");

    /** What this handle has a count on, or null once freed. Whoever takes it out of here releases that count. */
    private volatile @Nullable Elements held;

    /** The same, for describing the tensor, which still works when it has been freed. */
    private Elements elements;

    /** The dtype that this tensor would have without autocast, if that may be another. */
    @Nullable
    public DType nominal;

    /** Whether the program has switched this tensor's gradient off, which a layer that takes it must respect. */
    public boolean frozen;

    /** Marks a Java number, which counts least in promotion and is never recast. */
    public boolean number;

    @Nullable
    public Scope scope;

    @Nullable
    public Node node;

    /** Which of its node's results this is. */
    public int result;

    /** Tells whether the node is an operation's, and so may hold saved values, as a leaf's does not. */
    private boolean recorded;

    /** Whether the storage counts this handle as idle. Guarded by its lock, once the handle is shared. */
    private boolean idle;

    /** Takes over a count on the elements. */
    public Handle(Elements retained, Context context) {
        elements = retained;
        HELD.lazySet(this, retained);
        if (context.scope != null) {
            context.scope.add(this);
        }
        HandleListener listener = context.get(HandleListener.CURRENT);
        if (listener != null) {
            listener.made(this);
        }
        if (Debugging.tracksFrees) {
            Lifetimes.made(this);
        }
    }

    public static Handle of(Tensor tensor) {
        return (Handle) Objects.requireNonNull(tensor, "a tensor argument is null");
    }

    /** Returns an uninitialised contiguous tensor. */
    public static Handle empty(DType dtype, Shape shape) {
        return empty(dtype, dtype, Layout.contiguous(shape));
    }

    public static Handle empty(DType stored, DType dtype, Layout layout) {
        return allocate(layout, stored, dtype, false);
    }

    public static Handle zeros(DType dtype, Shape shape) {
        Handle out = Handle.empty(dtype, shape);
        Fill.zeros(out.operand());
        return out;
    }

    /** Returns uninitialised f32 elements, for a kernel that rounds to {@code dtype} as it writes them. */
    public static Handle emptyWidened(DType dtype, Shape shape) {
        return allocate(Layout.contiguous(shape), DType.F32, dtype, true);
    }

    private static Handle allocate(Layout layout, DType stored, DType dtype, boolean rounded) {
        Context context = Context.current();
        Storage storage = Storage.allocate(layout.end() * stored.byteSize(), context.owner());
        return new Handle(new Elements(storage, layout, stored, dtype, rounded), context);
    }

    public Handle asNumber() {
        number = true;
        return this;
    }

    public boolean isNumber() {
        return number;
    }

    /** Returns another handle on the same elements, without the autograd link, which no other thread can free. */
    public Handle pin(String operation) {
        return pin(operation, Context.current(), false);
    }

    public Handle pin(String operation, Context context, boolean onlyWritten) {
        Elements own = retain(operation);
        HandleListener listener = context.get(HandleListener.CURRENT);
        if (listener == null) {
            return alias(own, context);
        }
        try {
            return alias(listener.read(this, own, onlyWritten).retained(), context);
        } finally {
            own.storage().release();
        }
    }

    /** Returns a view of this storage. Only for a handle that the running operation made, whose layout cannot change. */
    public Handle view(Layout other) {
        return alias(retain("view").with(other), Context.current());
    }

    private Elements retain(String operation) {
        while (true) {
            // The count fails only if another thread has just freed these elements or replaced them.
            Elements seen = live(operation);
            if (seen.storage().tryRetain()) {
                return seen;
            }
        }
    }

    private Handle alias(Elements retained, Context context) {
        Handle handle = new Handle(retained, context);
        handle.number = number;
        return handle;
    }

    /** Returns another handle on the same tensor, autograd link and all. */
    public Handle share() {
        Handle handle = pin("keep");
        handle.nominal = nominal;
        handle.link(retainedNode("keep"), result);
        handle.recorded = recorded;
        return handle;
    }

    /** Returns a handle that reads these floats as another floating dtype, without copying where it can. */
    public Handle readAs(String operation, DType target) {
        return readAs(operation, target, Context.current());
    }

    public Handle readAs(String operation, DType target, Context context) {
        Handle source =
                elements.roundsWhenRead() && target != dtype() ? pin(operation).copy(dtype()) : this;
        return source.alias(source.retain(operation).readAs(target), context);
    }

    /** Returns a contiguous copy, rounded to nearest. */
    public Handle copy(DType target) {
        Handle copy = empty(target, shape());
        Copy.cast(operand(), copy.operand());
        return copy;
    }

    /** Returns this handle if it stores contiguous elements of the given dtype, and else a copy that does. */
    public Handle packed(DType target) {
        return layout().isContiguous() && stored() == target && dtype() == target ? this : copy(target);
    }

    /** Describes the elements to a kernel. Only for a handle that the running operation made, and so cannot be freed. */
    public Operand operand() {
        return operand(shape());
    }

    public Operand operand(Shape broadcast) {
        return liveElements().operand(broadcast);
    }

    /** As {@link #operand()}, for a kernel that changes elements which others may have read. */
    public Operand target() {
        storage().beforeWrite();
        return operand();
    }

    public Elements elements() {
        return elements;
    }

    /** Takes over a count on other elements, unless this handle has been freed. Tells whether it was still live. */
    public boolean moveTo(Elements retained) {
        Elements old = HELD.getAndUpdate(this, own -> own == null ? null : retained);
        if (old != null) {
            elements = retained;
        }
        if (old == null) {
            retained.storage().release();
        } else {
            release(old);
        }
        return old != null;
    }

    public Elements liveElements() {
        return live("read");
    }

    /** Tells whether the values have yet to be worked out. */
    public boolean isDeferred() {
        return storage().isDeferred();
    }

    /** Marks a view that is about to be handed to the user. Operations pin it, so no kernel reads through it. */
    public void markIdle() {
        idle = true;
        storage().countIdle(1);
    }

    private void release(Elements own) {
        if (idle) {
            synchronized (Storage.LOCK) {
                own.storage().countIdle(idle ? -1 : 0);
                idle = false;
            }
        }
        own.storage().release();
    }

    /** Returns how many counts that are not idle this handle has on a storage. */
    int busyCountsOn(Storage storage) {
        Elements own = held;
        return own != null && own.storage() == storage && !idle ? 1 : 0;
    }

    public Layout layout() {
        return elements.layout();
    }

    public Storage storage() {
        return elements.storage();
    }

    public DType stored() {
        return elements.stored();
    }

    public boolean isRecast() {
        return stored() != dtype();
    }

    /** Casts the elements and keeps the scope and autograd link, so that a parameter keeps its identity. */
    public void convert(DType target) {
        try (var _ = Scope.open()) {
            Elements converted = pin("to").copy(target).retain("to");
            if (scope == null) {
                converted.storage().setOwner(ownerOutsideScopes());
            }
            if (!moveTo(converted)) {
                throw wasFreed("to");
            }
            nominal = null;
        }
    }

    private @Nullable MemoryOwner ownerOutsideScopes() {
        return storage().owner() == MemoryOwner.MODEL ? MemoryOwner.MODEL : null;
    }

    public void link(@Nullable Node retained, int index) {
        node = retained;
        result = index;
        Scope own = scope;
        recorded = retained != null && own != null && own.servesOperation();
    }

    @Nullable
    public Node retainedNode(String operation) {
        Node linked = node;
        if (linked != null && !linked.tryRetain()) {
            throw wasFreed(operation);
        }
        return linked;
    }

    public void requireLive(String operation) {
        live(operation);
    }

    private Elements live(String operation) {
        Elements own = held;
        if (own != null) {
            return own;
        }
        HandleListener listener = HandleListener.CURRENT.get();
        Handle substitute = listener == null ? null : listener.substitute(this);
        if (substitute == null) {
            throw wasFreed(operation);
        }
        return substitute.live(operation);
    }

    public boolean isFreed() {
        return held == null;
    }

    private IllegalStateException wasFreed(String operation) {
        return Lifetimes.explained(
                this,
                ("%s: the %s tensor of shape %s has been freed; call keep() or persist() on a"
                                + " tensor that must outlive its MemoryScope")
                        .formatted(operation, dtype(), shape()));
    }

    @Override
    public DType dtype() {
        return elements.dtype();
    }

    @Override
    public DType nominalDtype() {
        return Objects.requireNonNullElse(nominal, dtype());
    }

    @Override
    public Shape shape() {
        return layout().shape();
    }

    @Override
    public Tensor keep() {
        requireLive("keep");
        Scope own = scope;
        if (own != null) {
            own.moveOut(this);
            noteKept();
        }
        return this;
    }

    @Override
    public Tensor persist() {
        requireLive("persist");

        Scope own = scope;
        // What operations persist is the graph's, and goes with the tensors that hold the graph.
        if (own != null && !own.servesOperation()) {
            storage().setOwner(ownerOutsideScopes());
            noteKept();
            if (recorded) {
                // Its graph may hold anything that the scope has made.
                own.owner.end();
            }
        }
        scope = null;
        return this;
    }

    /** Takes a private handle out of its scope, for a graph, which frees it. The storage keeps its owner. */
    public Handle holdForGraph() {
        scope = null;
        return this;
    }

    private void noteKept() {
        HandleListener listener = HandleListener.CURRENT.get();
        if (listener != null) {
            listener.kept(this);
        }
    }

    @Override
    public void free() {
        Elements own = HELD.getAndSet(this, null);
        if (own != null) {
            if (Debugging.tracksFrees) {
                Lifetimes.freed(this);
            }
            scope = null;
            release(own);
            Node linked = node;
            if (linked != null) {
                linked.release();
            }
        }
    }

    @Override
    public String toString() {
        return isFreed() ? "freed %s %s".formatted(dtype(), shape()) : Printer.print(this);
    }
}
