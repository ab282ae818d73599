package dev.mezzo.tensor.internal.handle;

import dev.mezzo.core.internal.MemoryOwner;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.util.Arrays;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The handles that one thread made in a stretch of code. A handle that has moved on stays listed, and is skipped. */
public final class Scope implements MemoryScope {
    private final Context context;
    private final Thread thread = Thread.currentThread();
    private final @Nullable Scope enclosing;

    /** Shared with the outermost scope, since whatever is kept moves only that far. */
    final MemoryOwner owner;

    /** Tells an operation's private scope from any other. */
    private final boolean ofOperation;

    private Handle[] handles = new Handle[6];
    private int count;
    private boolean closed;

    /** Opens the private scope of an operation. */
    public Scope(Context context) {
        this(context, true);
    }

    private Scope(Context context, boolean ofOperation) {
        this.context = context;
        this.ofOperation = ofOperation;
        this.enclosing = context.scope;
        this.owner = enclosing == null ? MemoryOwner.ofScope() : enclosing.owner;
        context.scope = this;
    }

    public static Scope open() {
        return new Scope(Context.current(), false);
    }

    /** Runs {@code code} and frees all that it made, except for the result. */
    public static Tensor call(Supplier<Tensor> code) {
        try (Scope scope = open()) {
            return scope.pass(code.get());
        }
    }

    /** Frees a tensor early, unless it has been taken out of this thread's innermost scope. */
    public static void freeIfOwned(Tensor tensor) {
        Handle handle = Handle.of(tensor);
        if (handle.scope != null && handle.scope == Context.current().scope) {
            handle.free();
        }
    }

    /** Returns a handle on the tensor that belongs to the enclosing scope: itself, if it belonged to this one. */
    public Tensor pass(Tensor tensor) {
        Handle handle = (Handle) tensor;
        return (handle.scope == this ? handle : handle.share()).keep();
    }

    public List<Tensor> passAll(List<Tensor> tensors) {
        return tensors.size() == 1
                ? List.of(pass(tensors.getFirst()))
                : tensors.stream().map(this::pass).toList();
    }

    /** Tells whether an operation or a backward pass is running here, rather than the code that calls one. */
    boolean servesOperation() {
        return ofOperation || context.isInsideOperation();
    }

    void add(Handle handle) {
        if (count == handles.length) {
            // Sweeping first keeps a long-lived scope small when its tensors are freed by hand.
            Handle[] listed = handles;
            int kept = 0;
            for (Handle held : listed) {
                if (held.scope == this) {
                    listed[kept++] = held;
                }
            }
            Arrays.fill(listed, kept, count, null);
            handles = 2 * kept > count ? Arrays.copyOf(listed, 4 * kept) : listed;
            count = kept;
        }
        handles[count++] = handle;
        handle.scope = this;
    }

    public void moveOut(Handle handle) {
        requireOwnThread("keep");
        if (enclosing == null) {
            handle.scope = null;
        } else {
            enclosing.add(handle);
        }
    }

    private void requireOwnThread(String action) {
        if (!thread.equals(Thread.currentThread())) {
            throw new IllegalStateException(
                    "%s: the memory scope belongs to %s; call this there, or persist() the tensor"
                            .formatted(action, thread));
        }
    }

    @Override
    public void close() {
        if (closed) {
            return;
        }
        requireOwnThread("close");
        if (context.scope != this) {
            throw new IllegalStateException(
                    "close: a memory scope opened inside this one is still open; open each in a try-with-resources");
        }
        closed = true;
        context.scope = enclosing;
        for (int i = 0; i < count; i++) {
            if (handles[i].scope == this) {
                handles[i].free();
            }
        }
        if (enclosing == null) {
            owner.end();
        }
    }
}
