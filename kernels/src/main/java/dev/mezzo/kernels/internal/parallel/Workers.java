package dev.mezzo.kernels.internal.parallel;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/** The daemon threads that help a caller with a large kernel. While they serve one caller, others work alone. */
public final class Workers {
    /** The work, in elements of a cheap loop, below which handing over costs more than it saves. */
    public static final long GRAIN = 1 << 14;

    private static final int PIECES_PER_THREAD = 4;

    /** Kernels come in bursts, and waking a parked thread takes longer than many of them. */
    private static final long SPIN_NANOS = 300_000;

    private static final AtomicReference<@Nullable Job> CURRENT = new AtomicReference<>();

    /** Each worker remembers its last job, which must not keep the caller's arrays reachable through its task. */
    private static final Task FINISHED = (_, _, _) -> {};

    /** Touched only by the caller whose job is current. */
    private static final List<Worker> STARTED = new ArrayList<>();

    private static volatile int threads = Runtime.getRuntime().availableProcessors();

    private Workers() {}

    /** Handles the items from {@code from} up to {@code to}. No result may depend on how the items were divided. */
    public interface Task {
        void run(long from, long to, Workspace space);
    }

    public static int threads() {
        return threads;
    }

    public static void setThreads(int count) {
        threads = count;
    }

    /** Runs {@code task} over {@code count} items of about {@code cost} elements each, and returns when all are done. */
    public static void split(long count, long cost, Task task) {
        if (count == 0) {
            return;
        }
        int team = threads;
        int pieces = (int)
                Math.min((double) count * cost / GRAIN, (double) Math.min(count, (long) team * PIECES_PER_THREAD));
        if (team > 1 && pieces > 1) {
            Job job = new Job(task, count, pieces, Math.min(team, pieces));
            if (CURRENT.compareAndSet(null, job)) {
                lead(job);
                return;
            }
        }
        try (Workspace space = Workspace.borrow()) {
            task.run(0, count, space);
        }
    }

    /** As {@link #split}, over elements, cut only at multiples of the tile. */
    public static void splitTiles(long count, long cost, Task task) {
        int tile = Workspace.TILE;
        split(
                Math.ceilDiv(count, tile),
                cost * tile,
                (from, to, space) -> task.run(from * tile, Math.min(to * tile, count), space));
    }

    private static void lead(Job job) {
        try {
            while (STARTED.size() < job.team - 1) {
                STARTED.add(new Worker(STARTED.size() + 1).start());
            }
            for (int i = 0; i < job.team - 1; i++) {
                STARTED.get(i).wake();
            }
        } finally {
            // Even if a thread could not start, others may be at work on memory that the caller is about to release.
            job.work(0);
            job.await();
            CURRENT.set(null);
            job.task = FINISHED;
        }
        Throwable failure = job.failure;
        job.failure = null;
        switch (failure) {
            case null -> {}
            case Error error -> throw error;
            default -> throw (RuntimeException) failure;
        }
    }

    /** After a moment, offers the core to whoever needs it: the JIT compiler, or the very thread that is awaited. */
    @SuppressWarnings("ThreadPriorityCheck")
    private static void pause(long waitedNanos) {
        if (waitedNanos < 10_000) {
            Thread.onSpinWait();
        } else {
            Thread.yield();
        }
    }

    private static final class Job {
        Task task;
        final long count;
        final int team;
        final AtomicIntegerArray claimed;
        final AtomicInteger unfinished;
        volatile @Nullable Throwable failure;

        Job(Task task, long count, int pieces, int team) {
            this.task = task;
            this.count = count;
            this.team = team;
            this.claimed = new AtomicIntegerArray(pieces);
            this.unfinished = new AtomicInteger(pieces);
        }

        /** Each member starts on its own part, which its cache holds from the last kernel, then helps the others. */
        void work(int member) {
            int pieces = claimed.length();
            int home = member * pieces / team;
            int ownPieces = (member + 1) * pieces / team - home;
            for (int i = 0; i < pieces; i++) {
                int piece = i < ownPieces ? home + i : Math.floorMod(home - 1 - (i - ownPieces), pieces);
                if (claimed.get(piece) == 0 && claimed.compareAndSet(piece, 0, 1)) {
                    try (Workspace space = Workspace.borrow()) {
                        task.run(count * piece / pieces, count * (piece + 1) / pieces, space);
                    } catch (RuntimeException | Error e) {
                        failure = e;
                    } finally {
                        unfinished.decrementAndGet();
                    }
                }
            }
        }

        void await() {
            long start = System.nanoTime();
            while (unfinished.get() > 0) {
                long waited = System.nanoTime() - start;
                if (waited < 4 * SPIN_NANOS) {
                    pause(waited);
                } else {
                    LockSupport.parkNanos(50_000);
                }
            }
        }
    }

    private static final class Worker implements Runnable {
        private final int member;
        private final Thread thread;
        private volatile boolean parked;

        Worker(int member) {
            this.member = member;
            this.thread = Thread.ofPlatform()
                    .daemon()
                    .name("mezzo-worker-" + member)
                    .inheritInheritableThreadLocals(false)
                    .unstarted(this);
        }

        Worker start() {
            thread.start();
            return this;
        }

        void wake() {
            if (parked) {
                LockSupport.unpark(thread);
            }
        }

        @Override
        public void run() {
            Job served = null;
            long idleSince = System.nanoTime();
            while (true) {
                Job job = CURRENT.get();
                if (job != null && job != served && member < job.team) {
                    job.work(member);
                    served = job;
                    idleSince = System.nanoTime();
                } else if (System.nanoTime() - idleSince < SPIN_NANOS) {
                    pause(System.nanoTime() - idleSince);
                } else {
                    parked = true;
                    if (CURRENT.get() == job) {
                        // A pending interrupt would turn parking into spinning.
                        Thread.interrupted();
                        LockSupport.park();
                    }
                    parked = false;
                }
            }
        }
    }
}
