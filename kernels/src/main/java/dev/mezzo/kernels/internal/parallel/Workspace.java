package dev.mezzo.kernels.internal.parallel;

import dev.mezzo.core.internal.MemoryOwner;
import dev.mezzo.core.internal.Storage;
import dev.mezzo.kernels.internal.simd.Domain;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicReferenceArray;

/** Scratch memory for one thread's share of a kernel. Borrowed, not thread-local, since threads may be virtual. */
public final class Workspace implements AutoCloseable {
    /** The elements that a kernel handles at once: a few tiles of f32 fit in the L1 cache together. */
    public static final int TILE = 1024;

    private static final long FIXED_BYTES = 4 << 20;
    private static final long HUGE_PAGE = 2 << 20;
    private static final long TILE_BYTES = 8L * TILE + 64;
    private static final long RESERVED_BYTES = 2 * TILE_BYTES + 256;
    private static final int SLOTS =
            4 * Integer.highestOneBit(Runtime.getRuntime().availableProcessors());

    /** The distance between slots, which keeps each on its own cache line. */
    private static final int SPACING = 16;

    private static final AtomicReferenceArray<Workspace> IDLE = new AtomicReferenceArray<>(SLOTS * SPACING);

    private final Storage fixed = Storage.allocateUncounted(FIXED_BYTES + HUGE_PAGE);

    /** On a huge page, a packed block of a matrix spreads evenly over the L2 cache. */
    private final long base = (fixed.address() + HUGE_PAGE - 1) & -HUGE_PAGE;

    private final List<Storage> overflow = new ArrayList<>();

    /** Where elements wait on their way to a codec or from one. */
    public final long staging = base;

    /** Where a codec keeps a tile between two steps of one conversion. */
    public final long halfway = base + TILE_BYTES;

    /** Where a codec converts the last vector of a run that does not fill it. */
    public final long spill = base + 2 * TILE_BYTES;

    /** The f16 codec's buffer: C2 emits the CPU's half-precision conversions only to and from an array. */
    public final float[] floats = new float[TILE];

    private long used = RESERVED_BYTES;

    private Workspace() {}

    public static Workspace borrow() {
        for (int i = 0; i < SLOTS; i++) {
            Workspace idle = IDLE.get(slot(i)) == null ? null : IDLE.getAndSet(slot(i), null);
            if (idle != null) {
                return idle;
            }
        }
        return new Workspace();
    }

    /** Each thread looks in its own slot first, where it finds what is still in its cache. */
    private static int slot(int attempt) {
        return (int) ((Thread.currentThread().threadId() + attempt) & (SLOTS - 1)) * SPACING;
    }

    /** Returns the address of uninitialised bytes, with room to round them up to whole vectors. */
    public long take(long bytes) {
        long padded = (bytes + 127) & -64;
        if (used + padded > FIXED_BYTES) {
            overflow.add(Storage.allocate(padded, MemoryOwner.KERNEL));
            return overflow.getLast().address();
        }
        used += padded;
        return base + used - padded;
    }

    public long floats(long count) {
        return take(4 * count);
    }

    public long tile(Domain domain) {
        return take((long) TILE * domain.width);
    }

    public long mark() {
        return ((long) overflow.size() << 32) | used;
    }

    /** Gives back all that was taken since {@code mark}. */
    public void rewind(long mark) {
        used = (int) mark;
        while (overflow.size() > mark >>> 32) {
            overflow.removeLast().release();
        }
    }

    @Override
    public void close() {
        rewind(RESERVED_BYTES);
        for (int i = 0; i < SLOTS; i++) {
            if (IDLE.compareAndSet(slot(i), null, this)) {
                return;
            }
        }
        fixed.release();
    }
}
