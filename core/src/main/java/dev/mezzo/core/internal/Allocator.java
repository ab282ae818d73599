package dev.mezzo.core.internal;

import dev.mezzo.core.MemoryLimitException;
import dev.mezzo.core.internal.MemoryBlock.Claim;
import java.lang.ref.Reference;
import java.lang.ref.ReferenceQueue;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Pools native memory by size, because the first touch of fresh pages costs more than most kernels do. */
public final class Allocator {
    public static final Allocator SHARED = new Allocator().startSweeping();

    static final int ALIGNMENT = 64;

    /** Spare bytes after every block, so that a kernel may read its last vector whole. */
    public static final int SLACK = 128;

    private static final int CLASSES_PER_DOUBLING = 8;
    private static final long SMALL_BLOCK = 16 << 10;
    private static final long SMALL_FOOTPRINT = 128L << 20;
    private static final Duration SWEEP_PERIOD = Duration.ofSeconds(10);

    private final List<ArrayDeque<MemoryBlock>> pools = Stream.generate(() -> new ArrayDeque<MemoryBlock>(0))
            .limit(Long.SIZE * CLASSES_PER_DOUBLING)
            .toList();
    private final Set<Claim> claims = new HashSet<>();
    private final ReferenceQueue<MemoryBlock> abandoned = new ReferenceQueue<>();

    private final List<Runnable> caches = new CopyOnWriteArrayList<>();
    /** The open ledgers, of which there is usually none. */
    final List<MemoryLedger<?>> ledgers = new ArrayList<>();

    private long live;
    private long peak;
    private long pooled;
    private long limit = Long.MAX_VALUE;
    private long checkAbove = SMALL_FOOTPRINT;

    /** The fewest unscoped bytes that have been seen since the last prompted collection. */
    private long survivors;

    private long modelBytes;

    /** The models' bytes after the last prompted collection. */
    private long modelSurvivors;

    /** The models' bytes when a layer last ran for the first time. */
    private long modelBytesInUse;

    private boolean systemGcAllowed = true;
    private long sweeps;
    private boolean freedSinceSweep;

    private Allocator() {}

    /** Returns a block of at least {@code bytes}, of which {@code counted} are live until it is given back. */
    synchronized MemoryBlock take(long bytes, long counted, @Nullable MemoryOwner owner) {
        if (counted > 0 && live + counted > Math.min(checkAbove, limit)) {
            makeRoom(counted);
        }
        long capacity = capacityFor(bytes);
        MemoryBlock block = poolOf(capacity).pollLast();
        if (block == null) {
            block = fresh(capacity);
        } else {
            pooled -= capacity;
        }
        block.claim.counted = counted;
        transfer(block.claim, owner);
        live += counted;
        peak = Math.max(peak, live);
        for (int i = 0; i < ledgers.size(); i++) {
            ledgers.get(i).taken(block.claim, live);
        }
        return block;
    }

    synchronized void giveBack(MemoryBlock block) {
        uncount(block.claim);
        pooled += block.claim.capacity;
        block.idleSince = sweeps;
        poolOf(block.claim.capacity).addLast(block);
    }

    private void uncount(Claim claim) {
        for (int i = 0; i < ledgers.size(); i++) {
            ledgers.get(i).freed(claim, live - claim.counted);
        }
        transfer(claim, null);
        live -= claim.counted;
        claim.counted = 0;
    }

    synchronized void transfer(Claim claim, @Nullable MemoryOwner owner) {
        modelBytes += (owner == MemoryOwner.MODEL ? claim.counted : 0)
                - (claim.owner == MemoryOwner.MODEL ? claim.counted : 0);
        claim.owner = owner;
    }

    /** Notes that the models so far are finished and in use. */
    public synchronized void noteModelRuns() {
        modelBytesInUse = modelBytes;
    }

    /**
     * Notes a new parameter. Weights are rarely garbage, so the collector is prompted only if models pile up: new ones
     * keep following those that have run, or together they take a large share of the limit.
     */
    public synchronized void noteModelGrows() {
        modelSurvivors = Math.min(modelSurvivors, modelBytes);
        long least = Math.max(SMALL_FOOTPRINT, 2 * modelSurvivors);
        if (modelBytes > least && (modelBytesInUse > least || modelBytes > limit() / 4)) {
            collect();
        }
    }

    /**
     * The heap feels no pressure from native memory. So each time that doubles, the collector is prompted if unscoped
     * storage, which is all that it could free, has grown much too. At the limit, any such storage is worth a try.
     */
    private void makeRoom(long bytes) {
        long unscoped = unscopedBytes();
        survivors = Math.min(survivors, unscoped);
        boolean grown = unscoped > Math.max(SMALL_FOOTPRINT / 2, survivors + survivors / 2);
        if (bytes <= limit() && (grown || live + bytes > limit())) {
            collect();
        }
        if (live + bytes > limit()) {
            throw new MemoryLimitException(bytes, live, limit());
        }
        checkAbove = Math.min(Math.max(SMALL_FOOTPRINT, 2 * (live + bytes)), limit());
    }

    private void collect() {
        if (systemGcAllowed && unscopedBytes() + modelBytes > 0) {
            System.gc();
        }
        claims.stream().filter(claim -> claim.refersTo(null)).toList().forEach(this::reclaim);
        survivors = unscopedBytes();
        modelSurvivors = modelBytes;
        modelBytesInUse = 0;
    }

    private long unscopedBytes() {
        return claims.stream()
                .filter(Claim::isUnscoped)
                .mapToLong(claim -> claim.counted)
                .sum();
    }

    private synchronized void reclaim(Claim claim) {
        if (!claims.remove(claim)) {
            return;
        }
        uncount(claim);
        if (claim.capacity < SMALL_BLOCK) {
            // Pooled, these would fill the heap with their records, which age and then await a full collection.
            free(claim);
        } else {
            giveBack(track(claim.base, claim.capacity));
        }
    }

    private MemoryBlock fresh(long capacity) {
        // Threads that allocate fast would outrun the sweeper.
        while (abandoned.poll() instanceof Claim claim) {
            reclaim(claim);
        }
        // Sizes that keep changing would otherwise fill every class of the pool.
        long footprint = 2 * peak > SMALL_FOOTPRINT ? Math.min(2 * peak, limit()) : Math.min(SMALL_FOOTPRINT, limit);
        shrinkPool(footprint - live - capacity, Long.MAX_VALUE);
        long base = Native.allocate(capacity + ALIGNMENT + SLACK);
        if (base == 0) {
            throw new MemoryLimitException(capacity, live, limit());
        }
        return track(base, capacity);
    }

    private MemoryBlock track(long base, long capacity) {
        MemoryBlock block = new MemoryBlock(base, capacity, abandoned);
        claims.add(block.claim);
        return block;
    }

    /** Frees blocks that have been idle since before a given sweep, largest first, until few enough bytes remain. */
    private void shrinkPool(long keptBytes, long idleBefore) {
        for (ArrayDeque<MemoryBlock> pool : pools.reversed()) {
            if (pooled <= keptBytes) {
                return;
            }
            while (pooled > keptBytes && !pool.isEmpty() && pool.getFirst().idleSince < idleBefore) {
                Claim claim = pool.removeFirst().claim;
                claims.remove(claim);
                pooled -= claim.capacity;
                free(claim);
            }
        }
    }

    private void free(Claim claim) {
        Native.free(claim.base);
        freedSinceSweep = true;
    }

    private static long capacityFor(long bytes) {
        long step = Math.max(ALIGNMENT, Long.highestOneBit(bytes) / CLASSES_PER_DOUBLING);
        return (Math.max(bytes, 1) + step - 1) & -step;
    }

    private ArrayDeque<MemoryBlock> poolOf(long capacity) {
        int doubling = Long.SIZE - 1 - Long.numberOfLeadingZeros(capacity);
        int step = (int) ((capacity * CLASSES_PER_DOUBLING) >> doubling) - CLASSES_PER_DOUBLING;
        return pools.get(doubling * CLASSES_PER_DOUBLING + step);
    }

    private Allocator startSweeping() {
        // It would otherwise keep the first caller's thread-local values and class loader reachable for good.
        Thread.ofPlatform()
                .daemon()
                .inheritInheritableThreadLocals(false)
                .name("mezzo-sweeper")
                .start(() -> {
                    while (true) {
                        reclaimFor(SWEEP_PERIOD);
                        sweep();
                    }
                });
        return this;
    }

    private synchronized void sweep() {
        shrinkPool(0, sweeps++);
        if (freedSinceSweep) {
            freedSinceSweep = false;
            Native.returnFreePages();
        }
    }

    private void reclaimFor(Duration period) {
        long end = System.nanoTime() + period.toNanos();
        try {
            for (long left = period.toMillis(); left > 0; left = (end - System.nanoTime()) / 1_000_000) {
                Reference<? extends MemoryBlock> dropped = abandoned.remove(left);
                if (dropped instanceof Claim claim) {
                    reclaim(claim);
                }
            }
        } catch (InterruptedException _) {
            // An interrupt only brings the sweep forward: the pool needs this thread for as long as the JVM runs.
        }
    }

    /** Has {@link #trim} also empty a cache of native memory that lies outside the pool. */
    public void alsoTrim(Runnable cache) {
        caches.add(cache);
    }

    public void trim() {
        caches.forEach(Runnable::run);
        trimPool();
    }

    private synchronized void trimPool() {
        collect();
        shrinkPool(0, Long.MAX_VALUE);
        Native.returnFreePages();
        checkAbove = Math.min(checkAbove, Math.max(SMALL_FOOTPRINT, 2 * live));
    }

    public synchronized long liveBytes() {
        return live;
    }

    public synchronized long peakBytes() {
        return peak;
    }

    public synchronized void resetPeak() {
        peak = live;
    }

    public synchronized long pooledBytes() {
        return pooled;
    }

    public synchronized long limit() {
        return Math.min(limit, Native.physicalBytes());
    }

    public synchronized void setLimit(long bytes) {
        limit = bytes;
    }

    public synchronized void allowSystemGc(boolean allowed) {
        systemGcAllowed = allowed;
    }
}
