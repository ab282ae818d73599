package dev.mezzo.tensor.internal.handle;

import dev.mezzo.core.internal.MemoryOwner;
import dev.mezzo.kernels.internal.simd.Platform;
import dev.mezzo.tensor.spi.Mode;
import dev.mezzo.tensor.spi.Modes;
import dev.mezzo.tensor.spi.OperationInfo;
import org.jspecify.annotations.Nullable;

/** What each thread has of its own: its modes, and its innermost memory scope. */
public final class Context {

    private static final ThreadLocal<Context> CURRENT = ThreadLocal.withInitial(Context::new);

    private final Thread thread = Thread.currentThread();
    private Modes modes = Modes.INITIAL;
    private int openChanges;

    /** A running count of the multiply-adds in this thread's products, which grows only under an observer. */
    public long multiplyAdds;

    @Nullable
    Scope scope;

    private Context() {
        Platform.requireVectors();
    }

    public static Context current() {
        return CURRENT.get();
    }

    public Modes modes() {
        return modes;
    }

    public <T extends @Nullable Object> T get(Mode<T> mode) {
        return modes.get(mode);
    }

    public <T extends @Nullable Object> Mode.Change with(Mode<T> mode, T value) {
        return with(modes.with(mode, value));
    }

    /** The only way to change the modes. */
    public Mode.Change with(Modes next) {
        return new Change(next);
    }

    /** Enters an operation's code, which is recorded only if asked for. */
    public Mode.Change inside(OperationInfo operation, boolean recorded) {
        return with(modes.inside(operation, recorded));
    }

    public boolean isInsideOperation() {
        return get(Modes.OPERATION) != null;
    }

    /** Returns the operation that the user called, given one that starts now. */
    public OperationInfo outermost(OperationInfo operation) {
        OperationInfo running = get(Modes.OPERATION);
        return running == null ? operation : running;
    }

    /** Returns the owner of what this thread allocates now. */
    public @Nullable MemoryOwner owner() {
        return scope == null ? null : scope.owner;
    }

    private final class Change implements Mode.Change {
        private final Modes before = modes;
        private final int depth = ++openChanges;
        private boolean closed;

        Change(Modes next) {
            modes = next;
        }

        @Override
        public void close() {
            if (closed) {
                return;
            }
            if (!thread.equals(Thread.currentThread()) || openChanges != depth) {
                throw new IllegalStateException(
                        "close: a scope of Autocast, Autograd or Trace was closed out of order or on another thread; open each in a try-with-resources");
            }
            closed = true;
            openChanges--;
            modes = before;
        }
    }
}
