package dev.mezzo.core.internal;

import java.util.concurrent.atomic.AtomicIntegerFieldUpdater;
import org.jspecify.annotations.Nullable;

/**
 * Off-heap bytes, 64-byte aligned and reference-counted. The address is valid only while the caller holds a count
 * and keeps this object reachable. A storage that is dropped unreleased is freed after a garbage collection.
 */
public final class Storage {
    private static final AtomicIntegerFieldUpdater<Storage> HOLDERS =
            AtomicIntegerFieldUpdater.newUpdater(Storage.class, "holders");

    private final long address;
    private final long bytes;
    private @Nullable Block block;
    private volatile int holders;
    private long version;

    private Storage(long bytes, long counted, @Nullable Custody custody) {
        Block taken = Allocator.SHARED.take(bytes, counted, custody);
        this.address = (taken.claim.base + Allocator.ALIGNMENT - 1) & -Allocator.ALIGNMENT;
        this.bytes = bytes;
        this.block = taken;
        HOLDERS.lazySet(this, 1);
    }

    /** Returns uninitialised storage, with one count held by the caller. */
    public static Storage allocate(long bytes) {
        return allocate(bytes, null);
    }

    /** As {@link #allocate(long)}, for storage that no garbage collection could free while the custody lasts. */
    public static Storage allocate(long bytes, @Nullable Custody custody) {
        return new Storage(bytes, bytes, custody);
    }

    /** As {@link #allocate}, for the runtime's own fixed buffers, which do not count as live. */
    public static Storage allocateUncounted(long bytes) {
        return new Storage(bytes, 0, null);
    }

    /** Notes that from now on this storage may be dropped unreleased. */
    public void leaveCustody() {
        Block own = block;
        if (own != null) {
            own.claim.custody = null;
        }
    }

    public long address() {
        return address;
    }

    public long bytes() {
        return bytes;
    }

    /** Takes one more count, unless the last one is already gone. */
    public boolean tryRetain() {
        for (int seen = holders; seen > 0; seen = holders) {
            if (HOLDERS.compareAndSet(this, seen, seen + 1)) {
                return true;
            }
        }
        return false;
    }

    public void release() {
        if (HOLDERS.decrementAndGet(this) == 0 && block != null) {
            Allocator.SHARED.giveBack(block);
            block = null;
        }
    }

    public int holders() {
        return holders;
    }

    /** Counts the in-place writes, so that autograd can tell when a saved value has changed. */
    public long version() {
        return version;
    }

    public void markChanged() {
        version++;
    }
}
