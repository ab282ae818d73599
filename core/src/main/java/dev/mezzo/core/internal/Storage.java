package dev.mezzo.core.internal;

import java.lang.foreign.MemorySegment;
import java.lang.ref.Reference;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicIntegerFieldUpdater;
import java.util.function.IntSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Off-heap bytes, 64-byte aligned and reference-counted. The address is valid only while the caller holds a count and
 * keeps this object reachable. A storage that is dropped unreleased is freed after a garbage collection.
 *
 * <p>A <em>deferred</em> storage has a recipe in place of its bytes, until someone asks for their address.
 */
public final class Storage {
    /** Guards the recipes and readers of all storage. No kernel runs under it. */
    public static final Object LOCK = new Object();

    private static final AtomicIntegerFieldUpdater<Storage> HOLDERS =
            AtomicIntegerFieldUpdater.newUpdater(Storage.class, "holders");
    private static final int FEW_READERS = 8;

    /** Something that will read a storage later, and needs the values that it has now. */
    public interface Reader {
        /** Stops depending on the present values, and clears the reference under which it was added. */
        void beforeWrite();
    }

    private final long bytes;
    private final long createdAt = Clock.now();
    private long changedAt;
    private long address;
    private @Nullable MemoryBlock block;
    private @Nullable WrappedMemory wrapped;
    private @Nullable MemoryOwner owner;
    private volatile int holders;

    /** How many of the holders never ask for the address. Guarded by the lock. */
    private int idleHolders;

    private volatile @Nullable Recipe recipe;

    /** Held weakly, or a weight would keep every dropped graph alive. */
    private volatile @Nullable List<Reference<Reader>> readers;

    private Storage(long bytes, @Nullable MemoryOwner owner) {
        this.bytes = bytes;
        this.owner = owner;
        HOLDERS.lazySet(this, 1);
    }

    private Storage(long bytes, long counted, @Nullable MemoryOwner owner) {
        this(bytes, owner);
        MemoryBlock taken = Allocator.SHARED.take(bytes, counted, owner);
        this.address = (taken.claim.base + Allocator.ALIGNMENT - 1) & -Allocator.ALIGNMENT;
        this.block = taken;
    }

    /** Returns uninitialised storage, with one count held by the caller. */
    public static Storage allocate(long bytes) {
        return allocate(bytes, null);
    }

    /** As {@link #allocate(long)}, for storage that no garbage collection could free while its owner lasts. */
    public static Storage allocate(long bytes, @Nullable MemoryOwner owner) {
        return new Storage(bytes, bytes, owner);
    }

    /** As {@link #allocate}, for the runtime's own fixed buffers, which do not count as live. */
    public static Storage allocateUncounted(long bytes) {
        return new Storage(bytes, 0, null);
    }

    /** Returns storage that takes no memory, for the caller to give a recipe. */
    public static Storage unallocated(long bytes, @Nullable MemoryOwner owner) {
        return new Storage(bytes, owner);
    }

    /**
     * Returns storage in the first bytes of a user's segment, whose arena cannot close until the storage is released.
     * The segment is native and not confined, and has {@link Allocator#SLACK} bytes to spare.
     */
    public static Storage wrapping(MemorySegment segment, long bytes) {
        Storage storage = new Storage(bytes, null);
        storage.wrapped = new WrappedMemory(segment);
        storage.address = segment.address();
        return storage;
    }

    /** Tells whether the bytes are a user's, and so must not be rearranged or taken over. */
    public boolean isWrapped() {
        return wrapped != null;
    }

    /** Returns uninitialised storage that this one could {@link #adopt}. */
    public Storage allocateLike() {
        return allocate(bytes, owner);
    }

    /** Takes over the bytes that the recipe worked out. The other storage is left with none. */
    public void adopt(Storage filled) {
        address = filled.address;
        block = filled.block;
        filled.block = null;
        recipe = null;
    }

    /** Tells whether the bytes have yet to be allocated and worked out. */
    public boolean isDeferred() {
        return recipe != null && block == null;
    }

    /** Counts a holder that will never ask for the address, or with -1 takes that back before its release. */
    public void countIdle(int change) {
        synchronized (LOCK) {
            idleHolders += change;
        }
    }

    /**
     * Lets the caller rearrange the bytes where they lie, unless a kernel may be using them. Whoever next asks for the
     * address runs the recipe, which must wait for the caller, put the bytes back and then {@link #restore} this.
     *
     * @param ownHolders tells how many of the holders that are not idle are the caller's; it is asked last
     */
    public boolean tryRearrange(Recipe undoing, IntSupplier ownHolders) {
        synchronized (LOCK) {
            if (recipe != null || isWrapped()) {
                return false;
            }
            // First, so that a holder who comes after the count below finds it.
            recipe = undoing;
            boolean alone = holders - idleHolders == ownHolders.getAsInt();
            if (!alone) {
                recipe = null;
            }
            return alone;
        }
    }

    public void restore() {
        recipe = null;
    }

    public @Nullable Recipe recipe() {
        return recipe;
    }

    /** Only for storage that has no bytes yet. */
    public void setRecipe(Recipe next) {
        recipe = next;
    }

    /** Adds a reader, until its reference is cleared. */
    public void addReader(Reference<Reader> reader) {
        synchronized (LOCK) {
            List<Reference<Reader>> known = readers;
            if (known == null) {
                known = new ArrayList<>(2);
                readers = known;
            } else if (known.size() >= FEW_READERS && Integer.bitCount(known.size()) == 1) {
                known.removeIf(link -> link.refersTo(null));
            }
            known.add(reader);
        }
    }

    public List<Reader> readers() {
        synchronized (LOCK) {
            List<Reference<Reader>> known = readers;
            List<Reader> live = known == null
                    ? List.of()
                    : known.stream()
                            .map(Reference::get)
                            .filter(Objects::nonNull)
                            .distinct()
                            .toList();
            if (live.isEmpty()) {
                readers = null;
            }
            return live;
        }
    }

    /** The caller holds the lock. */
    public void forgetReaders() {
        readers = null;
    }

    /** Must precede every write to bytes that others may have read. */
    public void beforeWrite() {
        if (wrapped != null && wrapped.segment.isReadOnly()) {
            throw new IllegalArgumentException(
                    "write in place: the tensor wraps a read-only segment; change a copy() of it");
        }
        // While one reader is served, another thread may start a pass that reads through it.
        while (readers != null) {
            readers().forEach(Reader::beforeWrite);
        }
    }

    public @Nullable MemoryOwner owner() {
        return owner;
    }

    /** Hands this storage to another owner, or to none. */
    public void setOwner(@Nullable MemoryOwner next) {
        owner = next;
        MemoryBlock own = block;
        if (own != null) {
            Allocator.SHARED.transfer(own.claim, next);
        }
    }

    public long address() {
        for (Recipe pending = recipe; pending != null; pending = recipe) {
            pending.fulfil();
        }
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
        if (HOLDERS.decrementAndGet(this) > 0) {
            return;
        }
        Recipe pending = recipe;
        if (pending != null) {
            pending.discard();
        }
        if (block != null) {
            Allocator.SHARED.giveBack(block);
            block = null;
        }
        if (wrapped != null) {
            wrapped.release();
        }
    }

    public int holders() {
        return holders;
    }

    /** Tells whether this was made after the {@link Clock} ticked to the given time. */
    public boolean isNewerThan(long time) {
        return createdAt >= time;
    }

    /** Returns the time of the last write in place, or 0, so that autograd can tell when a saved value has changed. */
    public long version() {
        return changedAt;
    }

    public void markChanged() {
        changedAt = Clock.tick();
    }
}
