package dev.mezzo.core.internal;

import static java.lang.foreign.ValueLayout.ADDRESS;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.Semaphore;

/**
 * Keeps a user's arena from closing while tensors lie in it. Java promises that only for the length of a native call,
 * so this thread passes one of the arena's segments to a native function, which calls back and waits.
 */
final class ArenaHold extends Thread {
    private static final MethodHandle CALL_AND_WAIT = callAndWait();
    private static final Map<MemorySegment.Scope, ArenaHold> HOLDS = new HashMap<>();

    private final MemorySegment segment;
    private final Semaphore answered = new Semaphore(0);
    private final Semaphore ended = new Semaphore(0);
    private boolean holding;
    private int users;

    private ArenaHold(MemorySegment segment) {
        super(null, null, "mezzo-arena-hold", 0, false);
        this.segment = segment;
        setDaemon(true);
    }

    /** Holds the arena of a segment that any thread may use, and returns what lets go of it, to be run once. */
    static synchronized Runnable take(MemorySegment segment) {
        if (segment.scope().equals(Arena.global().scope())) {
            return () -> {};
        }
        ArenaHold hold = HOLDS.computeIfAbsent(segment.scope(), _ -> new ArenaHold(segment).begin());
        hold.users++;
        return () -> letGo(hold);
    }

    private ArenaHold begin() {
        start();
        answered.acquireUninterruptibly();
        if (!holding) {
            throw new IllegalStateException("wrap: the segment's arena has been closed; keep it open");
        }
        return this;
    }

    private static synchronized void letGo(ArenaHold hold) {
        if (--hold.users == 0) {
            HOLDS.remove(hold.segment.scope());
            hold.ended.release();
            // The caller may close the arena next.
            hold.answered.acquireUninterruptibly();
        }
    }

    @Override
    public void run() {
        try {
            CALL_AND_WAIT.invokeExact(segment);
        } catch (IllegalStateException _) {
            // The arena was closed first, which begin() reports.
        } catch (Throwable e) {
            throw new LinkageError("the call that holds an arena failed", e);
        } finally {
            answered.release();
        }
    }

    @SuppressWarnings("UnusedMethod") // Native code calls it.
    private static void await() {
        ArenaHold hold = (ArenaHold) Thread.currentThread();
        hold.holding = true;
        hold.answered.release();
        hold.ended.acquireUninterruptibly();
    }

    private static MethodHandle callAndWait() {
        try {
            FunctionDescriptor signature = FunctionDescriptor.ofVoid(ADDRESS);
            MethodHandle await = MethodHandles.lookup()
                    .findStatic(
                            ArenaHold.class,
                            "await",
                            FunctionDescriptor.ofVoid().toMethodType());
            Linker linker = Linker.nativeLinker();
            MemorySegment function = linker.upcallStub(
                    MethodHandles.dropArguments(await, 0, MemorySegment.class), signature, Arena.global());
            return linker.downcallHandle(function, signature);
        } catch (ReflectiveOperationException e) {
            throw new LinkageError("ArenaHold.await is missing", e);
        }
    }
}
