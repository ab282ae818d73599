package dev.mezzo.tensor.internal.handle;

import dev.mezzo.core.internal.Custody;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.util.Arrays;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The handles that one thread made in a stretch of code. A handle that has moved on stays listed, and is skipped. */
public final class Scope implements MemoryScope {
    private final Context context;
    private final Thread thread = Thread.currentThread();
    private final @Nullable Scope enclosing;

    /** That of the outermost scope, which those inside it share. */
    final Custody custody;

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
        this.custody = enclosing == null ? Custody.begin() : enclosing.custody;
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

    /** Tells whether an operation or a backward pass is running here, rather than the code that calls one. */
    boolean servesOperation() {
        return ofOperation || context.isInsideOperation();
    }

    void add(Handle handle) {
        if (count == handles.length) {
            // Sweeping first keeps a long-lived scope small when its tensors are freed by hand.
            Handle[] own =
                    Arrays.stream(handles).filter(held -> held.scope == this).toArray(Handle[]::new);
            count = own.length;
            handles = Arrays.copyOf(own, Math.max(4 * count, 16));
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

    boolean liesIn(@Nullable Scope outer) {
        return this == outer || (enclosing != null && enclosing.liesIn(outer));
    }

    /** Tells a fused region of a deferred tensor that may be on its way out. */
    void noteMoved(Handle handle) {
        Region region = handle.isDeferred() ? Context.current().region : null;
        if (region != null) {
            region.noteMoved(handle);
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
            custody.end();
        }
    }
}
