package dev.mezzo.core.internal;

import java.lang.ref.Reference;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicIntegerFieldUpdater;
import org.jspecify.annotations.Nullable;

/**
 * Off-heap bytes, 64-byte aligned and reference-counted. The address is valid only while the caller holds a count
 * and keeps this object reachable. A storage that is dropped unreleased is freed after a garbage collection.
 *
 * <p>A <em>deferred</em> storage has a recipe in place of its bytes, until someone asks for their address. Whoever
 * defers storage also guards the changes to recipes and readers with one lock.
 */
public final class Storage {
    private static final AtomicIntegerFieldUpdater<Storage> HOLDERS =
            AtomicIntegerFieldUpdater.newUpdater(Storage.class, "holders");
    private static final int FEW_READERS = 8;

    private final long bytes;
    private long address;
    private @Nullable Block block;
    private @Nullable Custody custody;
    private volatile int holders;
    private long version;
    private volatile @Nullable Recipe recipe;

    /** The recipes that read these bytes. They are held weakly, or a weight would keep every dropped graph alive. */
    private volatile @Nullable List<Reference<Recipe>> readers;

    private Storage(long bytes, @Nullable Custody custody) {
        this.bytes = bytes;
        this.custody = custody;
        HOLDERS.lazySet(this, 1);
    }

    private Storage(long bytes, long counted, @Nullable Custody custody) {
        this(bytes, custody);
        Block taken = Allocator.SHARED.take(bytes, counted, custody);
        this.address = (taken.claim.base + Allocator.ALIGNMENT - 1) & -Allocator.ALIGNMENT;
        this.block = taken;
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

    /** Returns storage that takes no memory, for the caller to give a recipe. */
    public static Storage unallocated(long bytes, @Nullable Custody custody) {
        return new Storage(bytes, custody);
    }

    /** Returns uninitialised storage that this one could {@link #adopt}. */
    public Storage allocateLike() {
        return allocate(bytes, custody);
    }

    /** Takes over the bytes that the recipe worked out. The other storage is left with none. */
    public void adopt(Storage filled) {
        address = filled.address;
        block = filled.block;
        filled.block = null;
        recipe = null;
    }

    public @Nullable Recipe recipe() {
        return recipe;
    }

    /** Only for storage that has no bytes yet. */
    public void setRecipe(Recipe next) {
        recipe = next;
    }

    /** Notes a recipe that reads this storage, until its reference is cleared. */
    public void addReader(Reference<Recipe> reader) {
        List<Reference<Recipe>> known = readers;
        if (known == null) {
            known = new ArrayList<>(2);
            readers = known;
        } else if (known.size() >= FEW_READERS && Integer.bitCount(known.size()) == 1) {
            known.removeIf(link -> link.refersTo(null));
        }
        known.add(reader);
    }

    /** Needs no lock. */
    public boolean mayHaveReaders() {
        return readers != null;
    }

    /** Returns the recipes that read this storage, and forgets the list if there are none. */
    public List<Recipe> readers() {
        List<Reference<Recipe>> known = readers;
        List<Recipe> live = known == null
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

    public void forgetReaders() {
        readers = null;
    }

    /** Notes that from now on this storage may be dropped unreleased. */
    public void leaveCustody() {
        custody = null;
        Block own = block;
        if (own != null) {
            own.claim.custody = null;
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
        } else if (block != null) {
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
