package dev.mezzo.tensor.internal;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Layout;
import dev.mezzo.core.internal.Storage;
import dev.mezzo.kernels.internal.Copy;
import dev.mezzo.kernels.internal.Operand;
import dev.mezzo.tensor.Tensor;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicIntegerFieldUpdater;
import org.jspecify.annotations.Nullable;

/**
 * The one implementation of {@link Tensor}. It holds a count on its storage and on its autograd node.
 *
 * <p>Inside an operation a handle may be <em>lazy</em>: its dtype is not the stored one, and kernels convert as they
 * read. That is how autocast recasts an argument without allocating. No operation returns a lazy handle to a user.
 */
public final class Handle implements Tensor {
    private static final AtomicIntegerFieldUpdater<Handle> FREED =
            AtomicIntegerFieldUpdater.newUpdater(Handle.class, "freed");

    private Storage storage;
    private Layout layout;
    private DType stored;
    private DType dtype;
    private volatile int freed;

    DType nominal;

    /** Marks a Java number, which counts least in promotion and is never recast. */
    boolean number;

    /** Marks a lazy handle whose stored values need no more rounding. */
    private boolean rounded;

    @Nullable
    Scope scope;

    @Nullable
    Node node;

    /** Which of its node's results this is. */
    int result;

    private Handle(Storage storage, Layout layout, DType stored, DType dtype, Context context) {
        this.storage = storage;
        this.layout = layout;
        this.stored = stored;
        this.dtype = dtype;
        this.nominal = dtype;
        if (context.scope != null) {
            context.scope.add(this);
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
        Context context = Context.current();
        return new Handle(Storage.allocate(layout.end() * stored.byteSize()), layout, stored, dtype, context);
    }

    /** Returns uninitialised f32 elements, for a kernel that rounds to {@code dtype} as it writes them. */
    public static Handle emptyWidened(DType dtype, Shape shape) {
        Handle handle = empty(DType.F32, dtype, Layout.contiguous(shape));
        handle.rounded = true;
        return handle;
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
        return pin(operation, layout, dtype, Context.current());
    }

    /** Returns a view of this storage. */
    public Handle view(Layout other) {
        return pin("view", other, dtype, Context.current());
    }

    Handle pin(String operation, Layout other, DType readAs, Context context) {
        Storage held = storage;
        if (freed != 0 || !held.tryRetain()) {
            throw wasFreed(operation);
        }
        Handle handle = new Handle(held, other, stored, readAs, context);
        handle.number = number;
        handle.rounded = rounded && readAs == dtype;
        return handle;
    }

    /** Returns another handle on the same tensor, autograd link and all. */
    Handle share() {
        Handle handle = pin("keep");
        handle.nominal = nominal;
        handle.link(retainedNode("keep"), result);
        return handle;
    }

    /** Returns a handle that reads these floats as another floating dtype, without copying where it can. */
    public Handle readAs(String operation, DType target) {
        return readAs(operation, target, Context.current());
    }

    Handle readAs(String operation, DType target, Context context) {
        boolean roundsAlready = dtype != stored && dtype != DType.F32 && !rounded;
        Handle source = roundsAlready && target != dtype ? pin(operation).copy(dtype) : this;
        return source.pin(operation, source.layout, target, context);
    }

    /** Returns a contiguous copy, rounded to nearest. */
    public Handle copy(DType target) {
        Handle copy = empty(target, shape());
        Copy.cast(operand(), copy.operand());
        return copy;
    }

    /** Returns this handle if it stores contiguous elements of the given dtype, and else a copy that does. */
    public Handle packed(DType target) {
        return layout.isContiguous() && stored == target && dtype == target ? this : copy(target);
    }

    /** Describes the elements to a kernel. Only for a handle that the running operation made, and so cannot be freed. */
    public Operand operand() {
        requireLive("read");
        return new Operand(storage, layout, stored, dtype);
    }

    public Operand operand(Shape broadcast) {
        requireLive("read");
        return new Operand(storage, layout.expand(broadcast), stored, dtype);
    }

    public Layout layout() {
        return layout;
    }

    public Storage storage() {
        return storage;
    }

    public DType stored() {
        return stored;
    }

    public boolean isLazy() {
        return stored != dtype;
    }

    /** Exchanges everything but scope and autograd link, so that a parameter can change dtype and keep its identity. */
    void swapElements(Handle other) {
        Storage ownStorage = storage;
        storage = other.storage;
        other.storage = ownStorage;
        layout = other.layout;
        stored = other.stored;
        dtype = other.dtype;
        nominal = other.dtype;
    }

    void link(@Nullable Node retained, int index) {
        node = retained;
        result = index;
    }

    @Nullable
    Node retainedNode(String operation) {
        Node linked = node;
        if (linked != null && !linked.tryRetain()) {
            throw wasFreed(operation);
        }
        return linked;
    }

    void requireLive(String operation) {
        if (freed != 0) {
            throw wasFreed(operation);
        }
    }

    boolean isFreed() {
        return freed != 0;
    }

    private IllegalStateException wasFreed(String operation) {
        return new IllegalStateException(("%s: the %s tensor of shape %s has been freed; call keep() or persist() on a"
                        + " tensor that must outlive its MemoryScope")
                .formatted(operation, dtype, shape()));
    }

    @Override
    public DType dtype() {
        return dtype;
    }

    @Override
    public DType nominalDtype() {
        return nominal;
    }

    @Override
    public Shape shape() {
        return layout.shape();
    }

    @Override
    public Tensor keep() {
        requireLive("keep");
        Scope own = scope;
        if (own != null) {
            own.moveOut(this);
        }
        return this;
    }

    @Override
    public Tensor persist() {
        requireLive("persist");
        scope = null;
        return this;
    }

    @Override
    public void free() {
        if (FREED.compareAndSet(this, 0, 1)) {
            scope = null;
            storage.release();
            if (node != null) {
                node.release();
            }
        }
    }

    @Override
    public String toString() {
        return isFreed() ? "freed %s %s".formatted(dtype, shape()) : Printer.print(this);
    }
}
